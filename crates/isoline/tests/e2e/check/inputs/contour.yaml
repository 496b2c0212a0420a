# Objects that Contour treats otherwise. The test fills in LONG, HEADERS and REGEXES.
kind: HTTPProxyList
apiVersion: projectcontour.io/v1
items:
  - metadata: {name: tcp-ip-filter}
    spec:
      virtualhost:
        fqdn: tcp.test
        tls: {passthrough: true}
        ipAllowPolicy: [{cidr: 10.0.0.0/8, source: Peer}]
      tcpproxy: {services: [{name: a, port: 80}]}
  - metadata: {name: tokens}
    spec:
      virtualhost:
        fqdn: tokens.test
        tls: {secretName: cert}
        jwtProviders: [{name: p, default: true, remoteJWKS: {uri: "https://keys.test/"}}]
      routes: &routes [{services: [{name: a, port: 80}]}]
  - metadata: {name: lenient}
    spec:
      virtualhost:
        fqdn: lenient.test
        tls: {secretName: cert}
        authorization: {extensionRef: {name: auth}, authPolicy: {disabled: true}}
      routes: *routes
  - metadata: {name: client-validation-without-ca}
    spec:
      virtualhost: {fqdn: no-ca.test, tls: {secretName: cert, clientValidation: {}}}
      routes: *routes
  - metadata: {name: jwks-user}
    spec:
      virtualhost:
        fqdn: user.test
        tls: {secretName: cert}
        jwtProviders: [{name: p, remoteJWKS: {uri: "https://me@keys.test/"}}]
      routes: *routes
  - metadata: {name: parameter-capitals}
    spec:
      virtualhost: {fqdn: case.test}
      routes:
        - services: [{name: a, port: 80}]
          loadBalancerPolicy:
            strategy: RequestHash
            requestHashPolicies: [{queryParameterHashOptions: {parameterName: userId}}]
  - metadata: {name: shared-clusters}
    spec:
      virtualhost: {fqdn: shared.test}
      routes:
        - conditions: [{prefix: /a}]
          services: [{name: b, port: 80, protocol: tls, validation: {caSecret: trusted, subjectName: x, subjectNames: [x, one]}}]
        - conditions: [{prefix: /b}]
          services: [{name: b, port: 80, protocol: tls, validation: {caSecret: trusted, subjectName: x, subjectNames: [x, two]}}]
        - conditions: [{prefix: /c}]
          services: [{name: abc, port: 80}]
          healthCheckPolicy: {path: /}
        - conditions: [{prefix: /d}]
          services: [{name: abc, port: 80, healthPort: 82}]
          healthCheckPolicy: {path: /}
  - metadata: {name: envoy-would-refuse}
    spec:
      virtualhost: {fqdn: refused.test}
      routes:
        - directResponsePolicy: {statusCode: 200, body: LONG}
        - services: [{name: a, port: 80}]
          healthCheckPolicy: {path: /, expectedStatuses: [{start: 300, end: 200}]}
        - services: [{name: a, port: 80}]
          rateLimitPolicy: {local: {requests: 1, unit: second, responseStatusCode: 499}}
        - services: [{name: a, port: 80}]
          rateLimitPolicy: {local: {requests: 1, unit: second, responseHeadersToAdd: HEADERS}}
  - metadata: {name: list-without-ca}
    spec:
      virtualhost:
        fqdn: list.test
        tls: {secretName: cert, clientValidation: {skipClientCertValidation: true, crlSecret: trusted}}
      routes: *routes
  - metadata: {name: over-limits}
    spec:
      virtualhost: {fqdn: limits.test}
      routes: REGEXES
  - metadata: {name: no-common-tls-version}
    spec:
      virtualhost: {fqdn: versions.test, tls: {secretName: cert, maximumProtocolVersion: "1.2"}}
      routes: *routes
  - metadata: {name: rival-outside-root-namespaces}
    spec: &rival
      virtualhost: {fqdn: rival.test}
      routes: *routes
  - metadata: {name: rival, namespace: team}
    spec: *rival
---
apiVersion: projectcontour.io/v1alpha1
kind: ExtensionService
metadata: {name: auth}
spec: {services: [{name: c, port: 80}], protocol: h2c}
---
apiVersion: projectcontour.io/v1alpha1
kind: ExtensionService
metadata: {name: broken}
spec: {services: [{name: absent, port: 80}], protocol: h2c}
---
apiVersion: v1
kind: Service
metadata: {name: named, annotations: {projectcontour.io/upstream-protocol.tls: "443"}}
spec: {type: ExternalName, externalName: far.test, ports: [{port: 443}]}
---
kind: IngressList
apiVersion: networking.k8s.io/v1
items:
  - metadata: {name: ingress-under-jwt}
    spec:
      rules:
        - host: tokens.test
          http: &paths
            paths: [{path: /a, pathType: Prefix, backend: {service: {name: a, port: {number: 80}}}}]
      tls: [{hosts: [tokens.test], secretName: cert}]
  - metadata: {name: ingress-under-disabled-auth}
    spec:
      rules: [{host: lenient.test, http: *paths}]
      tls: [{hosts: [lenient.test], secretName: cert}]
  - metadata: {name: external-server-name}
    spec:
      defaultBackend: {service: {name: named, port: {number: 443}}}
