# Prometheus rules. docs/monitoring.md says what to do about each.
groups:
  - name: isoline
    rules:
      - alert: IsolineDown
        expr: absent(up{job="isoline"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of Isoline answers, so Envoys keep old routes and pod addresses.
      - alert: IsolineReplicaStale
        expr: max by (namespace, job, pod) (isoline_kube_watch_age_seconds{job="isoline"}) > 60
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.pod }} has had no news from the API server for {{ $value | humanizeDuration }}."
      - alert: IsolineReplicaBehind
        # Every replica gets the same events, so one that gets far fewer is missing some.
        expr: |
          sum by (namespace, job, pod) (increase(isoline_events_total{job="isoline"}[10m])) + 10
            < on (namespace, job) group_left ()
          0.5 * max by (namespace, job) (
            sum by (namespace, job, pod) (increase(isoline_events_total{job="isoline"}[10m]))
            and sum by (namespace, job, pod) (isoline_events_total{job="isoline"} offset 15m)
          )
        # Longer than the window, in which a replica that restarts counts every object.
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pod }} sees less than half of the changes that another replica sees."
      - alert: IsolineNoLeader
        expr: max by (namespace, job) (isoline_leader{job="isoline"}) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No replica leads, so no status is written and no Gateway is provisioned.
      - alert: IsolineUpdatesRejected
        expr: sum by (namespace, job, type) (increase(isoline_xds_rejections_total{job="isoline"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Envoy has rejected an update of {{ $labels.type }}."
      - alert: IsolineEnvoysUnbalanced
        expr: isoline_balance_load{job="isoline"} > 1.5 * isoline_balance_share{job="isoline"} + 2
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pod }} serves far more than its share of the Envoys."
      - alert: IsolinePropagationSlow
        expr: |
          histogram_quantile(0.99,
            sum by (namespace, job, pod, type, le) (rate(isoline_xds_propagation_seconds_bucket{job="isoline"}[5m]))
          ) > 5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Updates of {{ $labels.type }} from {{ $labels.pod }} take {{ $value | humanizeDuration }} to reach Envoy."
      - alert: IsolineClustersStuck
        expr: isoline_xds_stuck_clusters{job="isoline"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Envoys of {{ $labels.pod }} have clusters that do not finish warming."
  - name: isoline-envoy
    rules:
      - alert: IsolineEnvoyDown
        # Envoy opens this port only once it has its configuration.
        expr: up{job="isoline-envoy"} == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pod }} does not answer, or has never had a configuration."
      - alert: IsolineEnvoyDisconnected
        expr: envoy_control_plane_connected_state{job="isoline-envoy"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.pod }} has no control plane, and keeps old routes and pod addresses."
      - alert: IsolineEnvoyHeapHigh
        expr: envoy_overload_envoy_resource_monitors_fixed_heap_pressure{job="isoline-envoy"} > 85
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pod }} uses {{ $value }}% of its heap, and turns requests away at 98%."
      - alert: IsolineEnvoyOverloaded
        expr: |
          sum by (namespace, job, pod) (increase(envoy_http_downstream_rq_overload_close{job="isoline-envoy"}[5m])) > 0
            or
          sum by (namespace, job, pod) (increase(envoy_listener_downstream_global_cx_overflow{job="isoline-envoy"}[5m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.pod }} is turning requests or connections away."
      - alert: IsolineCertificateExpiring
        expr: min by (namespace, job) (envoy_server_days_until_first_cert_expiring{job="isoline-envoy"}) < 4
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "A certificate that Envoy holds has {{ $value }} days left."
