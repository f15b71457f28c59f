# A Prometheus rule file. As it stands, it expects a scrape job called autofission; the chart's
# PrometheusRule puts the release's own selector in its place.
# Aggregating drops the Pod's labels, so that a change of leader neither doubles nor restarts an alert.
groups:
  - name: autofission
    rules:
      - alert: AutofissionFunctionRefused
        expr: max by (namespace, job, function_namespace, function_name) (autofission_function_state{job="autofission", state="refused"}) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Function {{ $labels.function_namespace }}/{{ $labels.function_name }} has opted in, but cannot be managed.
          description: Its Refused Event gives the cause and the remedy.
      # A stale view makes every Function unknown, and has an alert of its own.
      - alert: AutofissionFunctionUnknown
        expr: max by (namespace, job, function_namespace, function_name) (autofission_function_state{job="autofission", state="unknown"} unless on (namespace, job, instance) autofission_ledger_stale{job="autofission"} == 1) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The capacity of Function {{ $labels.function_namespace }}/{{ $labels.function_name }} is unknown, so its ceiling follows nothing.
          description: Run autofission explain for the cause, such as a deleted Environment.
      - alert: AutofissionFunctionStarved
        expr: max by (namespace, job, function_namespace, function_name) (autofission_function_state{job="autofission", state="starved"}) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Function {{ $labels.function_namespace }}/{{ $labels.function_name }} has no room for its MinScale or its Pending replicas.
          description: Run autofission explain to see what would raise its capacity.
      - alert: AutofissionFunctionHasNoCapacity
        expr: max by (namespace, job, function_namespace, function_name) (autofission_function_state{job="autofission", state="no_capacity"}) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: No replica of Function {{ $labels.function_namespace }}/{{ $labels.function_name }} fits in the cluster.
          description: Run autofission explain to see why each node is ruled out.
      # Above 15 s of yield, Fission's 360 s of grace for a replica without a tier, and 30 s to start.
      - alert: AutofissionClaimUnserved
        expr: max by (namespace, job) (autofission_claim_wait_seconds{job="autofission"}) > 420
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: A Pod, a Deployment or a fair share keeps waiting for room that surplus replicas could give.
          description: Look for CutUndone and PatchFailed Events, and run autofission doctor.
      - alert: AutofissionHpaDrift
        expr: max by (namespace, job, function_namespace, function_name) (autofission_function_hpa_drift{job="autofission"} != 0)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The HPA of Function {{ $labels.function_namespace }}/{{ $labels.function_name }} does not follow its ceiling.
          description: Read the logs of Autofission and of Fission's executor, and look for another writer of the HPA.
      - alert: AutofissionHpaInactive
        expr: max by (namespace, job, function_namespace, function_name) (autofission_function_hpa_inactive{job="autofission"} != 0)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The HPA of Function {{ $labels.function_namespace }}/{{ $labels.function_name }} cannot calculate a number of replicas.
          description: Check that metrics-server runs, and describe the HPA.
      - alert: AutofissionLedgerStale
        expr: max by (namespace, job) (autofission_ledger_stale{job="autofission"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: An Autofission replica's view of the cluster is stale, so it writes and clamps nothing.
          description: Check its log, its permissions and its connection to the API server.
      # cert-manager renews when a third of the lifetime is left, so a short one alerts at a quarter.
      - alert: AutofissionCertificateNearExpiry
        expr: >-
          min by (namespace, job) (
            (autofission_certificate_expiry_timestamp_seconds{job="autofission"} > 0) - time() < 14 * 86400
            unless
            autofission_certificate_expiry_timestamp_seconds{job="autofission"} - time()
              > (time() - autofission_certificate_start_timestamp_seconds{job="autofission"}) / 3
          )
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The certificate of Autofission's webhook has less than 14 days left.
          description: Check the cert-manager Certificate, or renew the Secret if it is your own.
      - alert: AutofissionWritesFailing
        expr: sum by (namespace, job) (rate(autofission_writes_total{job="autofission", outcome="failed"}[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Autofission keeps failing to patch a Function.
          description: The PatchFailed Events name the Function and the cause.
      - alert: AutofissionNotReconciling
        expr: max by (namespace, job) (autofission_leader{job="autofission"}) == 0 or absent(autofission_leader{job="autofission"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Autofission replica is known to reconcile, so MaxScale may not follow the cluster.
          description: Check that its Pods run, are scraped, and may update their Lease.
