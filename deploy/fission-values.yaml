# Values for Fission's own chart, only for an Autofission that runs without its webhook. They put every
# runtime Pod in the low PriorityClass, so that services preempt Functions, but Functions do not preempt
# each other. Install Autofission first: a Pod whose class is missing is rejected.
runtimePodSpec:
  enabled: true
  podSpec:
    # The name for a release called autofission; the chart's notes print yours.
    priorityClassName: autofission-runtime
