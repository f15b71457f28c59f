apiVersion: fission.io/v1
kind: Environment
metadata:
  name: python
spec:
  version: 3
  poolsize: 0
  runtime:
    image: fission/python-env
---
kind: ArchiveUploadSpec
name: compress
include: [compress.py]
---
apiVersion: fission.io/v1
kind: Package
metadata:
  name: compress
spec:
  environment: {name: python, namespace: ""}
  deployment: {type: url, url: "archive://compress"}
status:
  buildstatus: none
---
apiVersion: fission.io/v1
kind: Function
metadata:
  name: compress
  annotations:
    # The opt-in belongs here, since `fission spec apply` replaces all annotations.
    autoscaling.fission.io/cluster-capacity: "true"
spec:
  environment: {name: python, namespace: ""}
  package:
    packageref: {name: compress, namespace: ""}
  functionTimeout: 60
  # Capacity is counted in requests.
  resources:
    requests: {cpu: 480m, memory: 224Mi}
  InvokeStrategy:
    StrategyType: execution
    ExecutionStrategy:
      ExecutorType: newdeploy
      # One base replica.
      MinScale: 1
      # Its own MaxScale, which returns when it opts out.
      MaxScale: 2
      # Busy replicas are then twice over the target, so the HPA doubles them at each step.
      TargetCPUPercent: 50
---
apiVersion: fission.io/v1
kind: HTTPTrigger
metadata:
  name: compress
spec:
  relativeurl: /compress
  methods: [POST]
  functionref: {type: name, name: compress}
