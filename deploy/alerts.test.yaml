# Run with: promtool test rules deploy/alerts.test.yaml
rule_files: [helm/autofission/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a refusal alerts once, across a change of leader, until it is mended
    interval: 1m
    input_series:
      - series: autofission_function_state{job="autofission", pod="a", function_namespace="shop", function_name="report", state="refused"}
        values: 1x5 stale
      - series: autofission_function_state{job="autofission", pod="b", function_namespace="shop", function_name="report", state="refused"}
        values: _x4 1x10 stale
      - series: autofission_function_state{job="autofission", pod="a", function_namespace="shop", function_name="cart", state="ok"}
        values: 1x30
    alert_rule_test:
      - {alertname: AutofissionFunctionRefused, eval_time: 9m, exp_alerts: []}
      - alertname: AutofissionFunctionRefused
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job: autofission, function_namespace: shop, function_name: report}
            exp_annotations:
              summary: Function shop/report has opted in, but cannot be managed.
              description: Its Refused Event gives the cause and the remedy.
      - {alertname: AutofissionFunctionRefused, eval_time: 17m, exp_alerts: []}

  - name: a starved Function alerts, and a briefly starved one does not
    interval: 1m
    input_series:
      - series: autofission_function_state{job="autofission", pod="a", function_namespace="shop", function_name="report", state="starved"}
        values: 1x30
      - series: autofission_function_state{job="autofission", pod="a", function_namespace="shop", function_name="cart", state="starved"}
        values: 1x10 stale
    alert_rule_test:
      - {alertname: AutofissionFunctionStarved, eval_time: 14m, exp_alerts: []}
      - alertname: AutofissionFunctionStarved
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: autofission, function_namespace: shop, function_name: report}
            exp_annotations:
              summary: Function shop/report has no room for its MinScale or its Pending replicas.
              description: Run autofission explain to see what would raise its capacity.

  - name: no capacity alerts, and unknown capacity does not
    interval: 1m
    input_series:
      - series: autofission_function_state{job="autofission", pod="a", function_namespace="shop", function_name="report", state="no_capacity"}
        values: 1x30
      - series: autofission_function_state{job="autofission", pod="a", function_namespace="shop", function_name="cart", state="unknown"}
        values: 1x30
    alert_rule_test:
      - {alertname: AutofissionFunctionHasNoCapacity, eval_time: 14m, exp_alerts: []}
      - alertname: AutofissionFunctionHasNoCapacity
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: autofission, function_namespace: shop, function_name: report}
            exp_annotations:
              summary: No replica of Function shop/report fits in the cluster.
              description: Run autofission explain to see why each node is ruled out.

  - name: a claim alerts until it is served, and one that waits out the longest grace does not
    interval: 1m
    input_series:
      - series: autofission_claim_wait_seconds{job="autofission", pod="a"}
        values: 45+60x6 0x2 0+60x11 0x5
      - series: autofission_claim_wait_seconds{job="autofission", pod="b"}
        values: 0x30
    alert_rule_test:
      - {alertname: AutofissionClaimUnserved, eval_time: 6m, exp_alerts: []}
      - {alertname: AutofissionClaimUnserved, eval_time: 18m, exp_alerts: []}
      - alertname: AutofissionClaimUnserved
        eval_time: 19m
        exp_alerts:
          - exp_labels: {severity: warning, job: autofission}
            exp_annotations:
              summary: A Pod, a Deployment or a fair share keeps waiting for room that surplus replicas could give.
              description: Look for CutUndone and PatchFailed Events, and run autofission doctor.
      - {alertname: AutofissionClaimUnserved, eval_time: 22m, exp_alerts: []}

  - name: an HPA that stays apart alerts, and one that catches up does not
    interval: 1m
    input_series:
      - series: autofission_function_hpa_drift{job="autofission", pod="a", function_namespace="shop", function_name="report"}
        values: 1x30
      - series: autofission_function_hpa_drift{job="autofission", pod="a", function_namespace="shop", function_name="cart"}
        values: 1x3 0x30
    alert_rule_test:
      - {alertname: AutofissionHpaDrift, eval_time: 14m, exp_alerts: []}
      - alertname: AutofissionHpaDrift
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: autofission, function_namespace: shop, function_name: report}
            exp_annotations:
              summary: The HPA of Function shop/report does not follow its ceiling.
              description: Read the logs of Autofission and of Fission's executor, and look for another writer of the HPA.

  - name: one stale replica alerts until it recovers
    interval: 1m
    input_series:
      - series: autofission_ledger_stale{job="autofission", pod="a"}
        values: 0x30
      - series: autofission_ledger_stale{job="autofission", pod="b"}
        values: 1x10 0x20
    alert_rule_test:
      - {alertname: AutofissionLedgerStale, eval_time: 4m, exp_alerts: []}
      - alertname: AutofissionLedgerStale
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, job: autofission}
            exp_annotations:
              summary: An Autofission replica's view of the cluster is stale, so it writes and clamps nothing.
              description: Check its log, its permissions and its connection to the API server.
      - {alertname: AutofissionLedgerStale, eval_time: 12m, exp_alerts: []}

  - name: a certificate alerts from 14 days before its end until it is renewed, and no certificate never does
    interval: 1m
    input_series:
      - series: autofission_certificate_expiry_timestamp_seconds{job="autofission", pod="a"}
        values: 1210170x30 7776000x10
      - series: autofission_certificate_expiry_timestamp_seconds{job="autofission", pod="b"}
        values: 0x40
    alert_rule_test:
      - {alertname: AutofissionCertificateNearExpiry, eval_time: 24m, exp_alerts: []}
      - alertname: AutofissionCertificateNearExpiry
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, job: autofission}
            exp_annotations:
              summary: The certificate of Autofission's webhook has less than 14 days left.
              description: Check the cert-manager Certificate, or renew the Secret if it is your own.
      - {alertname: AutofissionCertificateNearExpiry, eval_time: 32m, exp_alerts: []}

  - name: a certificate of 7 days alerts when a quarter of that is left
    interval: 1m
    input_series:
      - series: autofission_certificate_start_timestamp_seconds{job="autofission", pod="a"}
        values: 0x7700
      - series: autofission_certificate_expiry_timestamp_seconds{job="autofission", pod="a"}
        values: 604800x7700
    alert_rule_test:
      - {alertname: AutofissionCertificateNearExpiry, eval_time: 1h, exp_alerts: []}
      - {alertname: AutofissionCertificateNearExpiry, eval_time: 125h, exp_alerts: []}
      - alertname: AutofissionCertificateNearExpiry
        eval_time: 127h
        exp_alerts:
          - exp_labels: {severity: warning, job: autofission}
            exp_annotations:
              summary: The certificate of Autofission's webhook has less than 14 days left.
              description: Check the cert-manager Certificate, or renew the Secret if it is your own.

  - name: an unknown capacity and an inactive HPA alert, but not the Functions of a stale replica
    interval: 1m
    input_series:
      - series: autofission_function_state{job="autofission", instance="a", function_namespace="shop", function_name="report", state="unknown"}
        values: 1x20
      - series: autofission_function_state{job="autofission", instance="b", function_namespace="shop", function_name="cart", state="unknown"}
        values: 1x20
      - series: autofission_ledger_stale{job="autofission", instance="b"}
        values: 1x20
      - series: autofission_function_hpa_inactive{job="autofission", instance="a", function_namespace="shop", function_name="report"}
        values: 1x20
      - series: autofission_function_hpa_inactive{job="autofission", instance="a", function_namespace="shop", function_name="cart"}
        values: 1x2 0x17
    alert_rule_test:
      - alertname: AutofissionFunctionUnknown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: autofission, function_namespace: shop, function_name: report}
            exp_annotations:
              summary: The capacity of Function shop/report is unknown, so its ceiling follows nothing.
              description: Run autofission explain for the cause, such as a deleted Environment.
      - alertname: AutofissionHpaInactive
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: autofission, function_namespace: shop, function_name: report}
            exp_annotations:
              summary: The HPA of Function shop/report cannot calculate a number of replicas.
              description: Check that metrics-server runs, and describe the HPA.

  - name: steady failures alert, and conflicts do not
    interval: 1m
    input_series:
      - series: autofission_writes_total{job="autofission", pod="a", outcome="failed"}
        values: 0x20 1+1x20
      - series: autofission_writes_total{job="autofission", pod="a", outcome="conflict"}
        values: 0+5x41
    alert_rule_test:
      - {alertname: AutofissionWritesFailing, eval_time: 30m, exp_alerts: []}
      - alertname: AutofissionWritesFailing
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, job: autofission}
            exp_annotations:
              summary: Autofission keeps failing to patch a Function.
              description: The PatchFailed Events name the Function and the cause.

  - name: having no leader alerts, and a takeover does not
    interval: 1m
    input_series:
      - series: autofission_leader{job="autofission", pod="a"}
        values: 1x3 0x30
      - series: autofission_leader{job="autofission", pod="b"}
        values: 0x5 1x5 0x20
    alert_rule_test:
      - {alertname: AutofissionNotReconciling, eval_time: 11m, exp_alerts: []}
      - alertname: AutofissionNotReconciling
        eval_time: 18m
        exp_alerts:
          - exp_labels: {severity: critical, job: autofission}
            exp_annotations:
              summary: No Autofission replica is known to reconcile, so MaxScale may not follow the cluster.
              description: Check that its Pods run, are scraped, and may update their Lease.

  - name: having no replica at all alerts
    interval: 1m
    input_series:
      - series: autofission_leader{job="autofission", pod="a"}
        values: 1x3 stale
    alert_rule_test:
      - {alertname: AutofissionNotReconciling, eval_time: 8m, exp_alerts: []}
      - alertname: AutofissionNotReconciling
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, job: autofission}
            exp_annotations:
              summary: No Autofission replica is known to reconcile, so MaxScale may not follow the cluster.
              description: Check that its Pods run, are scraped, and may update their Lease.
