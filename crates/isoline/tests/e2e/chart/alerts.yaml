# Unit tests for promtool. In each scenario the pod `bad` has the fault, and `good` comes close.
rule_files: [rules.json]
evaluation_interval: 1m
tests:
  - name: Only another installation answers
    interval: 1m
    input_series:
      - {series: 'up{namespace="isoline", job="isoline", pod="bad"}', values: 0x70}
      - {series: 'up{namespace="other", job="isoline", pod="good"}', values: 1x70}
    promql_expr_test:
      - expr: &firing count by (alertname, pod) (ALERTS{alertstate="firing"})
        eval_time: 70m
        exp_samples:
          - {value: 1, labels: '{alertname="IsolineDown"}'}

  - name: A healthy installation, with a new replica and a restarted one, which read every object
    interval: 1m
    input_series:
      - &up {series: 'up{namespace="isoline", job="isoline", pod="good"}', values: 1x70}
      - series: 'isoline_events_total{namespace="isoline", job="isoline", pod="good"}'
        values: 0+100x70
      - series: 'isoline_events_total{namespace="isoline", job="isoline", pod="new"}'
        values: _x55 0 75000+100x14
      - series: 'isoline_events_total{namespace="isoline", job="isoline", pod="restarted"}'
        values: 75000+100x54 0 30000 60000 75000+100x12
      - series: 'isoline_leader{namespace="isoline", job="isoline", pod="good"}'
        values: 1x70
      - series: 'isoline_leader{namespace="isoline", job="isoline", pod="new"}'
        values: _x55 0x15
      - series: 'isoline_xds_rejections_total{namespace="isoline", job="isoline", pod="good"}'
        values: 3x70
      - series: 'envoy_server_days_until_first_cert_expiring{namespace="isoline", job="isoline-envoy", pod="good"}'
        values: 4x70
      - series: 'envoy_listener_downstream_global_cx_overflow{namespace="isoline", job="isoline-envoy", pod="good"}'
        values: 7x70
    promql_expr_test:
      - {expr: *firing, eval_time: 67m, exp_samples: []}
      - {expr: *firing, eval_time: 70m, exp_samples: []}

  - name: A replica is cut off from the API server
    interval: 1m
    input_series:
      - *up
      - series: 'isoline_kube_watch_age_seconds{namespace="isoline", job="isoline", pod="good"}'
        values: 20x70
      - series: 'isoline_kube_watch_age_seconds{namespace="isoline", job="isoline", pod="bad"}'
        values: 20x50 80+60x19
      - series: 'isoline_events_total{namespace="isoline", job="isoline", pod="good"}'
        values: 0+100x70
      - series: 'isoline_events_total{namespace="isoline", job="isoline", pod="bad"}'
        values: 0+100x40 4000x29
      - series: 'isoline_leader{namespace="isoline", job="isoline", pod="good"}'
        values: 0x70
    promql_expr_test:
      - expr: *firing
        eval_time: 70m
        exp_samples:
          - {value: 1, labels: '{alertname="IsolineReplicaStale", pod="bad"}'}
          - {value: 1, labels: '{alertname="IsolineReplicaBehind", pod="bad"}'}
          - {value: 1, labels: '{alertname="IsolineNoLeader"}'}

  - name: Updates do not get through
    interval: 1m
    input_series:
      - *up
      - series: 'isoline_xds_rejections_total{namespace="isoline", job="isoline", pod="bad"}'
        values: 0x65 1x4
      - series: 'isoline_xds_stuck_clusters{namespace="isoline", job="isoline", pod="good"}'
        values: 0x67 1x2
      - series: 'isoline_xds_stuck_clusters{namespace="isoline", job="isoline", pod="bad"}'
        values: 1x70
      - series: 'isoline_xds_propagation_seconds_bucket{namespace="isoline", job="isoline", pod="good", type="eds", le="1"}'
        values: 0+10x70
      - series: 'isoline_xds_propagation_seconds_bucket{namespace="isoline", job="isoline", pod="good", type="eds", le="10"}'
        values: 0+10x70
      - series: 'isoline_xds_propagation_seconds_bucket{namespace="isoline", job="isoline", pod="good", type="eds", le="+Inf"}'
        values: 0+10x70
      - series: 'isoline_xds_propagation_seconds_bucket{namespace="isoline", job="isoline", pod="bad", type="eds", le="1"}'
        values: 0+5x70
      - series: 'isoline_xds_propagation_seconds_bucket{namespace="isoline", job="isoline", pod="bad", type="eds", le="10"}'
        values: 0+10x70
      - series: 'isoline_xds_propagation_seconds_bucket{namespace="isoline", job="isoline", pod="bad", type="eds", le="+Inf"}'
        values: 0+10x70
    promql_expr_test:
      - expr: *firing
        eval_time: 70m
        exp_samples:
          - {value: 1, labels: '{alertname="IsolineUpdatesRejected"}'}
          - {value: 1, labels: '{alertname="IsolineClustersStuck", pod="bad"}'}
          - {value: 1, labels: '{alertname="IsolinePropagationSlow", pod="bad"}'}

  - name: One replica has most Envoys
    interval: 1m
    input_series:
      - *up
      - series: 'isoline_balance_load{namespace="isoline", job="isoline", pod="good"}'
        values: 11x70
      - series: 'isoline_balance_share{namespace="isoline", job="isoline", pod="good"}'
        values: 6x70
      - series: 'isoline_balance_load{namespace="isoline", job="isoline", pod="bad"}'
        values: 12x70
      - series: 'isoline_balance_share{namespace="isoline", job="isoline", pod="bad"}'
        values: 6x70
    promql_expr_test:
      - expr: *firing
        eval_time: 70m
        exp_samples:
          - {value: 1, labels: '{alertname="IsolineEnvoysUnbalanced", pod="bad"}'}

  - name: Envoys in trouble
    interval: 1m
    input_series:
      - *up
      - series: 'up{namespace="isoline", job="isoline-envoy", pod="bad"}'
        values: 0x70
      - series: 'up{namespace="isoline", job="isoline-envoy", pod="good"}'
        values: 1x70
      - series: 'envoy_control_plane_connected_state{namespace="isoline", job="isoline-envoy", pod="bad"}'
        values: 0x70
      - series: 'envoy_control_plane_connected_state{namespace="isoline", job="isoline-envoy", pod="good"}'
        values: 1x67 0x2
      - series: 'envoy_overload_envoy_resource_monitors_fixed_heap_pressure{namespace="isoline", job="isoline-envoy", pod="bad"}'
        values: 86x70
      - series: 'envoy_overload_envoy_resource_monitors_fixed_heap_pressure{namespace="isoline", job="isoline-envoy", pod="good"}'
        values: 85x70
      - series: 'envoy_http_downstream_rq_overload_close{namespace="isoline", job="isoline-envoy", pod="bad"}'
        values: 0+1x70
      - series: 'envoy_listener_downstream_global_cx_overflow{namespace="isoline", job="isoline-envoy", pod="crowded"}'
        values: 0+1x70
      - series: 'envoy_server_days_until_first_cert_expiring{namespace="isoline", job="isoline-envoy", pod="bad"}'
        values: 3x70
    promql_expr_test:
      - expr: *firing
        eval_time: 70m
        exp_samples:
          - {value: 1, labels: '{alertname="IsolineEnvoyDown", pod="bad"}'}
          - {value: 1, labels: '{alertname="IsolineEnvoyDisconnected", pod="bad"}'}
          - {value: 1, labels: '{alertname="IsolineEnvoyHeapHigh", pod="bad"}'}
          - {value: 1, labels: '{alertname="IsolineEnvoyOverloaded", pod="bad"}'}
          - {value: 1, labels: '{alertname="IsolineEnvoyOverloaded", pod="crowded"}'}
          - {value: 1, labels: '{alertname="IsolineCertificateExpiring"}'}
