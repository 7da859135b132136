# promtool test rules alerts_test.yaml
rule_files: [alerts.yaml]
tests:
  - name: a healthy pair is quiet, also while the catalog changes
    interval: 1m
    input_series:
      - {series: 'up{job="weir",instance="a"}', values: 1x20}
      - {series: 'weir_lease_held{job="weir",instance="a"}', values: 1x20}
      - {series: 'weir_catalog_revision{job="weir",instance="a"}', values: 10+5x20}
      - {series: 'weir_catalog_revision{job="weir",instance="b"}', values: 9+5x20}
      - {series: 'weir_events_total{job="weir",instance="a",kind="forged entry"}', values: 3x20}
      - {series: 'weir_key_provider_last_success_timestamp_seconds{job="weir",instance="a"}', values: 0+60x20}
      - {series: 'weir_certificate_expiry_timestamp_seconds{job="weir",instance="a"}', values: 9000000x20}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS[20m])', eval_time: 20m, exp_samples: []}
  - name: each trouble raises its alert
    interval: 1m
    input_series:
      - {series: 'weir_lease_held{job="weir",instance="a"}', values: 1x10 0x10}
      - {series: 'weir_catalog_revision{job="weir",instance="a"}', values: 10x20}
      - {series: 'weir_catalog_revision{job="weir",instance="b"}', values: 10x10 11x10}
      - {series: 'weir_events_total{job="weir",instance="a",kind="forged entry"}', values: 0x10 1x10}
      - {series: 'weir_key_provider_last_success_timestamp_seconds{job="weir",instance="a"}', values: 0x20}
      - {series: 'weir_certificate_expiry_timestamp_seconds{job="weir",instance="a"}', values: 86400x20}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="WeirDown"}', value: 1}
          - {labels: '{alertname="WeirHasNoLease",instance="a"}', value: 1}
          - {labels: '{alertname="WeirCatalogBehind",instance="a"}', value: 1}
          - {labels: '{alertname="WeirForgedEntry",instance="a"}', value: 1}
          - {labels: '{alertname="WeirKeyProviderAway",instance="a"}', value: 1}
          - {labels: '{alertname="WeirCertificateExpiring",instance="a"}', value: 1}
