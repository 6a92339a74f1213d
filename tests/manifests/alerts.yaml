# For `promtool test rules`. Pods a and b stand for the Lease shop/web. Pod z stands for a Lease
# of the same name in another namespace, and must never count.
rule_files: [rules.yaml]
evaluation_interval: 1m

tests:
  - name: a handover, seen as two leaders for one scrape, is quiet
    interval: 1m
    input_series:
      - &a {series: 'leasehold_build_info{instance="a", lease="shop/web"}', values: 1x20}
      - &b {series: 'leasehold_build_info{instance="b", lease="shop/web"}', values: 1x20}
      - &z {series: 'leasehold_build_info{instance="z", lease="other/web"}', values: 1x20}
      - &z-leads {series: 'leader_election_master_status{instance="z", name="web"}', values: 1x20}
      - {series: 'leader_election_master_status{instance="a", name="web"}', values: 1x5 0x15}
      - {series: 'leader_election_master_status{instance="b", name="web"}', values: 0x4 1x16}
      - {series: 'leasehold_claim_remaining_seconds{instance="a"}', values: 12x5 0x15}
      - {series: 'leasehold_claim_remaining_seconds{instance="b"}', values: 0x4 12x16}
      - &a-deadline {series: 'leasehold_renew_deadline_seconds{instance="a"}', values: 13x20}
      - {series: 'leasehold_renew_deadline_seconds{instance="b"}', values: 13x20}
      - {series: 'leasehold_leader_changes_total{instance="a"}', values: 1x4 2x16}
      - {series: 'leasehold_leader_changes_total{instance="z"}', values: 0+5x20}
      - {series: 'leasehold_trouble{instance="a", cause="forbidden"}', values: 0x20}
      - {series: 'leasehold_trouble{instance="a", cause="routing"}', values: 0x20}
      - {series: 'leasehold_trouble{instance="z", cause="forbidden"}', values: 1x20}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[20m])', eval_time: 20m, exp_samples: []}

  - name: no leader
    interval: 1m
    input_series:
      - *a
      - *z
      - *z-leads
      - {series: 'leader_election_master_status{instance="a", name="web"}', values: 1x4 0x15}
    alert_rule_test:
      - {alertname: LeaseholdNoLeader, eval_time: 6m}
      - alertname: LeaseholdNoLeader
        eval_time: 7m
        exp_alerts: &no-leader
          - exp_labels: &critical {severity: critical, namespace: shop, lease: shop/web}
            exp_annotations: {summary: "No pod leads shop/web, or none is scraped."}

  - name: no pod at all
    interval: 1m
    input_series: [*z, *z-leads]
    alert_rule_test:
      - {alertname: LeaseholdNoLeader, eval_time: 5m, exp_alerts: *no-leader}

  - name: two leaders
    interval: 1m
    input_series:
      - *a
      - *b
      - &a-leads {series: 'leader_election_master_status{instance="a", name="web"}', values: 1x20}
      - {series: 'leader_election_master_status{instance="b", name="web"}', values: 0x4 1x15}
    alert_rule_test:
      - alertname: LeaseholdTwoLeaders
        eval_time: 6m
        exp_alerts:
          - exp_labels: *critical
            exp_annotations: {summary: More than one pod says that it leads shop/web.}

  - name: one leader scraped by two jobs is one leader
    interval: 1m
    input_series:
      - *a
      - *a-leads
      - {series: 'leasehold_build_info{job="again", instance="a", lease="shop/web"}', values: 1x20}
      - {series: 'leader_election_master_status{job="again", instance="a", name="web"}', values: 1x20}
    alert_rule_test:
      - {alertname: LeaseholdTwoLeaders, eval_time: 10m}

  - name: flapping
    interval: 1m
    input_series:
      - *a
      - {series: 'leasehold_leader_changes_total{instance="a"}', values: 0+1x20}
    alert_rule_test:
      - {alertname: LeaseholdFlapping, eval_time: 4m}
      - alertname: LeaseholdFlapping
        eval_time: 10m
        exp_alerts:
          - exp_labels: &warning {severity: warning, namespace: shop, lease: shop/web}
            exp_annotations: {summary: The leader of shop/web keeps changing.}

  - name: claim at risk
    interval: 1m
    input_series:
      - *a
      - *a-leads
      - *a-deadline
      - {series: 'leasehold_claim_remaining_seconds{instance="a"}', values: 12 7 6 12}
    alert_rule_test:
      - {alertname: LeaseholdClaimAtRisk, eval_time: 1m}
      - alertname: LeaseholdClaimAtRisk
        eval_time: 2m
        exp_alerts: &at-risk
          - exp_labels: *warning
            exp_annotations: {summary: The leader of shop/web has used up half its claim without a renewal.}

  - name: the only follower is paused, and the leader has not heard yet
    interval: 1m
    input_series:
      - *a
      - *b
      - *a-leads
      - &b-follows {series: 'leader_election_master_status{instance="b", name="web"}', values: 0x20}
      - &a-eligible {series: 'leasehold_eligible{instance="a"}', values: 1x20}
      - &one-listed {series: 'leasehold_eligible_successors{instance="a"}', values: 1x20}
      - {series: 'leasehold_eligible{instance="b"}', values: 1x2 0x17}
    alert_rule_test:
      - {alertname: LeaseholdNoSuccessor, eval_time: 17m}
      - alertname: LeaseholdNoSuccessor
        eval_time: 18m
        exp_alerts: &no-successor
          - exp_labels: *warning
            exp_annotations: {summary: "No other pod could take over shop/web, or none is scraped."}

  - name: the only follower was killed, and is still listed
    interval: 1m
    input_series:
      - *a
      - *a-leads
      - *a-eligible
      - *one-listed
      - *z
      - {series: 'leader_election_master_status{instance="z", name="web"}', values: 0x20}
    alert_rule_test:
      - {alertname: LeaseholdNoSuccessor, eval_time: 15m, exp_alerts: *no-successor}

  - name: the only follower is willing, and cannot get listed
    interval: 1m
    input_series:
      - *a
      - *b
      - *a-leads
      - *b-follows
      - &b-eligible {series: 'leasehold_eligible{instance="b"}', values: 1x20}
      - &none-listed {series: 'leasehold_eligible_successors{instance="a"}', values: 0x20}
    alert_rule_test:
      - {alertname: LeaseholdNoSuccessor, eval_time: 15m, exp_alerts: *no-successor}

  - name: a listed and eligible follower is a successor
    interval: 1m
    input_series: [*a, *b, *a-leads, *b-follows, *a-eligible, *b-eligible, *one-listed]
    alert_rule_test: &has-successor
      - {alertname: LeaseholdNoSuccessor, eval_time: 20m}

  - name: so is a follower of 0.1.0, which the leader cannot list
    interval: 1m
    input_series: [*a, *b, *a-leads, *b-follows, *a-eligible, *none-listed]
    alert_rule_test: *has-successor

  - name: and a follower under a leader of 0.1.0
    interval: 1m
    input_series: [*a, *b, *a-leads, *b-follows, *b-eligible]
    alert_rule_test: *has-successor

  - name: with no leader, one alert is enough
    interval: 1m
    input_series:
      - *b
      - *b-follows
      - {series: 'leasehold_eligible{instance="b"}', values: 0x20}
      - {series: 'leasehold_eligible_successors{instance="b"}', values: 0x20}
    alert_rule_test: *has-successor

  - name: a command that fails once is quiet, though two jobs scrape it, and twice is not
    interval: 1m
    input_series:
      - *a
      - *b
      - *z
      - {series: 'leasehold_build_info{job="again", instance="a", lease="shop/web"}', values: 1x20}
      - {series: 'leasehold_command_failures_total{instance="a"}', values: 0x3 1x16}
      - {series: 'leasehold_command_failures_total{job="again", instance="a"}', values: 0x3 1x16}
      - {series: 'leasehold_command_failures_total{instance="b"}', values: 0x9 1x10}
      - {series: 'leasehold_command_failures_total{instance="z"}', values: 0+1x20}
    alert_rule_test:
      - {alertname: LeaseholdCommandFails, eval_time: 9m}
      - alertname: LeaseholdCommandFails
        eval_time: 10m
        exp_alerts: &command-fails
          - exp_labels: *warning
            exp_annotations: {summary: The command that the leader of shop/web runs keeps failing.}
      - {alertname: LeaseholdCommandFails, eval_time: 20m}

  - name: a lone pod at the kubelet's longest back-off
    interval: 1m
    input_series:
      - *a
      - {series: 'leasehold_command_failures_total{instance="a"}', values: 7x5 8x5 9x5 10x5}
    alert_rule_test:
      - {alertname: LeaseholdCommandFails, eval_time: 17m, exp_alerts: *command-fails}
      - {alertname: LeaseholdCommandFails, eval_time: 20m, exp_alerts: *command-fails}

  - name: a missing permission, and routing that fails
    interval: 1m
    input_series:
      - *a
      - *b
      - {series: 'leasehold_trouble{instance="a", cause="routing"}', values: 1x20}
      - {series: 'leasehold_trouble{instance="a", cause="slow"}', values: 1x20}
      - {series: 'leasehold_trouble{instance="b", cause="forbidden"}', values: 1x20}
    alert_rule_test:
      - {alertname: LeaseholdMissingPermission, eval_time: 4m}
      - alertname: LeaseholdMissingPermission
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, lease: shop/web, cause: forbidden}
            exp_annotations: {summary: The API server refuses a candidate for shop/web. Its log names the fix.}
      - alertname: LeaseholdRoutingFails
        eval_time: 5m
        exp_alerts:
          - exp_labels: *warning
            exp_annotations: {summary: Traffic cannot be pointed at the leader of shop/web. Its log names the fix.}

  - name: an outage under grace is quiet, even before the first round, until the grace runs out
    interval: 1m
    input_series:
      - *a
      - *b
      - *z
      - *a-leads
      - *b-follows
      - *b-eligible
      - *one-listed
      - *a-deadline
      - {series: 'leasehold_claim_remaining_seconds{instance="a"}', values: 12 3 12x16 5}
      - {series: 'leasehold_grace_remaining_seconds{instance="a"}', values: 1145-60x19}
      - {series: 'leasehold_trouble{instance="a", cause="unreachable"}', values: 0 1x19}
      - {series: 'leasehold_trouble{instance="b", cause="unreachable"}', values: 0 1x19}
      - {series: 'leasehold_trouble{instance="b", cause="waiting_out_grace"}', values: 0x20}
      - {series: 'leasehold_trouble{instance="z", cause="waiting_out_grace"}', values: 1x20}
      - {series: 'leasehold_unreachable_peers{instance="a"}', values: 0x20}
      - {series: 'leasehold_unreachable_peers{instance="z"}', values: 1x20}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS[20m])', eval_time: 18m, exp_samples: []}
    alert_rule_test:
      - {alertname: LeaseholdClaimAtRisk, eval_time: 19m, exp_alerts: *at-risk}

  - name: a claim is at risk when grace is not in force
    interval: 1m
    input_series:
      - *a
      - *a-leads
      - *a-deadline
      - {series: 'leasehold_claim_remaining_seconds{instance="a"}', values: 12 6}
      - {series: 'leasehold_grace_remaining_seconds{instance="a"}', values: 520 0}
    alert_rule_test:
      - {alertname: LeaseholdClaimAtRisk, eval_time: 1m, exp_alerts: *at-risk}

  - name: a peer that has just died is quiet, and a blocked port is not, whoever leads
    interval: 1m
    input_series:
      - *a
      - *b
      - {series: 'leasehold_unreachable_peers{instance="a"}', values: 0 1 0 0 0 2 2 2 0x9}
      - {series: 'leasehold_unreachable_peers{instance="b"}', values: 0x7 2x9}
    alert_rule_test:
      - {alertname: LeaseholdPeerUnreachable, eval_time: 9m}
      - alertname: LeaseholdPeerUnreachable
        eval_time: 10m
        exp_alerts:
          - exp_labels: *warning
            exp_annotations:
              summary: The leader of shop/web cannot reach a peer, so it would not lead through an outage. Its log names the peer.

  - name: waiting out the grace
    interval: 1m
    input_series:
      - *b
      - {series: 'leasehold_trouble{instance="b", cause="waiting_out_grace"}', values: 0 1x9}
    alert_rule_test:
      - {alertname: LeaseholdWaitingOutGrace, eval_time: 1m}
      - alertname: LeaseholdWaitingOutGrace
        eval_time: 2m
        exp_alerts:
          - exp_labels: *warning
            exp_annotations:
              summary: A pod waits out the outage grace of the silent holder of shop/web. Its log has the time left and the way out.
