apiVersion: v2
name: autofission
description: Keeps each Fission Function's MaxScale equal to what the cluster has room for
type: application
version: 0.1.0
appVersion: 0.1.0
# Supported from 1.29. A release on 1.28, the first with matchConditions, may still upgrade.
kubeVersion: ">=1.28.0-0"
keywords: [fission, autoscaling, serverless, webhook]
annotations:
  artifacthub.io/license: Apache-2.0
