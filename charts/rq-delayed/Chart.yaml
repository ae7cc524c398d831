apiVersion: v2
name: rq-delayed
description: The operator for delayed and ordinary RQ jobs on Kubernetes
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.29.0-0"
