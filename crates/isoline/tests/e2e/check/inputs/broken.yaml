apiVersion: projectcontour.io/v1
kind: HTTPProxy
metadata:
  name: shop
spec:
  virtualhost:
	fqdn: shop.test
---
apiVersion: projectcontour.io/v1
kind: HttpProxy
metadata:
  name: blog
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
---
apiVersion: v1
kind: Service
metadata: {name: one}
apiVersion: v1
---
apiVersion: v1
kind: Service
metadata: {name: sound}
spec:
  prots: []
---
apiVersion: v1
kind: Service
metadata:
  name: askew
 namespace: shop
---
apiVersion: v1
kind: Service
metadata: *earlier
