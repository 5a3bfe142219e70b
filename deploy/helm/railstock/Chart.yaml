apiVersion: v2
name: railstock
description: A railway seat-inventory cluster
type: application
version: 0.2.0
appVersion: 0.1.0
