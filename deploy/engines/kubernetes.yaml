apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: syscomb
handler: syscomb
scheduling:
  nodeSelector:
    syscomb: installed
---
apiVersion: v1
kind: Pod
metadata:
  name: shop
  annotations:
    syscomb.policy.web: shop-web
    syscomb.policy.cache: redis
spec:
  runtimeClassName: syscomb
  containers:
    - name: web
      image: nginx
    - name: cache
      image: redis
