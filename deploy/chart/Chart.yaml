apiVersion: v2
name: isoline
description: A Kubernetes ingress control plane for Envoy, and its Envoys
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [ingress, envoy, httpproxy, gateway-api]
