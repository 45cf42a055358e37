name: draingate
description: Simulate the upgrade of every node, and fail the job before the first drain if it will not finish.
branding: {icon: shield, color: blue}

inputs:
  path:
    description: The checkout that holds the pins and the roller's settings.
    default: .
  since:
    description: >-
      The ref to compare with, so that a change which restarts no node passes at once. The default is the base branch of a
      merge group or a pull request, and the commit before a push. On other events the upgrade is always judged.
    default: ""
  wait:
    description: How long to keep looking while the verdict is wait, or the cluster does not answer.
    default: 10m
  args:
    description: More flags of draingate check, such as "--context prod --strict". They are split at white space, and not expanded.
    default: ""

runs:
  using: composite
  steps:
    # The runner's own Go is left in place for later steps. It fetches a newer toolchain if go.mod asks for one.
    - id: go
      shell: bash
      run: command -v go >/dev/null || echo missing=true >>"$GITHUB_OUTPUT"
    - if: steps.go.outputs.missing
      uses: actions/setup-go@v6
      with:
        go-version-file: ${{ github.action_path }}/go.mod
        cache: false

    - name: Build draingate
      shell: bash
      run: GOTOOLCHAIN=auto GOWORK=off go build -C "$GITHUB_ACTION_PATH" -buildvcs=false -o "$RUNNER_TEMP/draingate" ./cmd/bot

    - name: Will the upgrade finish?
      shell: bash
      env:
        CHECKOUT: ${{ inputs.path }}
        SINCE: ${{ inputs.since }}
        WAIT: ${{ inputs.wait }}
        ARGS: ${{ inputs.args }}
        QUEUE_BASE: ${{ github.event.merge_group.base_ref }}
        BEFORE: ${{ github.event.before }}
      run: |
        branch=${QUEUE_BASE#refs/heads/}
        branch=${branch:-$GITHUB_BASE_REF}
        refspec=
        if [ -z "$SINCE" ] && [ -n "$branch" ]; then
          SINCE=origin/$branch refspec=+refs/heads/$branch:refs/remotes/origin/$branch
        elif [ -z "$SINCE" ] && [ "$GITHUB_EVENT_NAME" = push ] && [ -n "${BEFORE//0/}" ]; then
          SINCE=$BEFORE refspec=$BEFORE
        fi
        # actions/checkout fetches one commit. If this fetch fails, draingate says what is missing.
        if [ -n "$refspec" ] && ! git -C "$CHECKOUT" rev-parse --quiet --verify "$SINCE^{commit}" >/dev/null; then
          git -C "$CHECKOUT" fetch --quiet --no-tags origin "$refspec" || true
        fi
        read -rd '' -a flags <<<"$ARGS" || true
        "$RUNNER_TEMP/draingate" check --repo "$CHECKOUT" --wait "$WAIT" ${SINCE:+--since "$SINCE"} "${flags[@]}"
