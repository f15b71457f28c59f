apiVersion: fission.io/v1
kind: DeploymentConfig
name: compress
uid: 5d0f7c1e-6b7a-4c55-9a43-0e2f4b8c7d19
