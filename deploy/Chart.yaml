apiVersion: v2
name: draingate
description: Says whether a node roll will finish before its pull request is queued
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
