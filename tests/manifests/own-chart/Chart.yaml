apiVersion: v2
name: own
description: Stands for a user's chart that depends on the library chart
version: 1.0.0
dependencies:
  - {name: leasehold, version: ">=0.0.0-0"}
