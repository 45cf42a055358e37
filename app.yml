# The GitHub App's manifest. `draingate setup` adds the webhook's address and registers it.
name: draingate
url: https://github.com/draingate/draingate
description: Says whether a node roll will finish before it is queued, and why one did not.
public: false

default_permissions:
  actions: read # deploy jobs and their logs
  checks: write # the draingate check
  contents: read # pins, roller settings and the policy file
  deployments: write # approving or rejecting a waiting deploy, on an environment that enables the rule
  issues: write # the evidence comment and readiness alerts
  merge_queues: read # merge groups
  metadata: read # who may give commands, and branch rules
  pull_requests: write # the comment on a rolling pull request
  statuses: write # only read, but a ruleset can pin a required check only to an App that has write

default_events:
  - check_run # the re-run button
  - check_suite
  - deployment_protection_rule
  - issue_comment # /drain-check
  - issues # edits to acceptance criteria
  - merge_group
  - pull_request
  - push # the default branch's policy file and pins, and branches merged with no pull request
  - repository # a change of visibility, which changes what may be named
  - workflow_job # a deploy's start and end
  - workflow_run
