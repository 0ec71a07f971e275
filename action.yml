name: greenloop
description: Turns a task list, or labelled issues, into pull requests whose commits are proven by tests.

inputs:
  anthropic-api-key:
    description: The key for the model. Leave it out for a provider or a gateway that the job's `env` sets up.
    default: ""
  github-token:
    description: A token that may write contents, issues and pull requests.
    default: ${{ github.token }}
  issues:
    description: A label. The open issues that have it are the tasks, in place of a list.
    default: ""
  list:
    description: The task list. By default, workflow/tasks.md or else tasks.md.
    default: ""
  pr-each:
    description: Whether each top-level task or issue gets a pull request of its own.
    default: "false"
  budget:
    description: The most that the job may spend, in dollars. By default, what greenloop.toml says.
    default: ""
  for:
    description: No task is started after this time. Keep it well under the job's own limit.
    default: 5h
  model:
    description: The model for every agent.
    default: ""

outputs:
  report:
    description: The path of a file with what `greenloop run --json` printed.
    value: ${{ steps.run.outputs.report }}

runs:
  using: composite
  steps:
    - name: Get a sandbox
      shell: bash
      run: |
        command -v bwrap >/dev/null || { sudo apt-get update -qq && sudo apt-get install -y -qq bubblewrap; }
        # Ubuntu 24.04 denies bubblewrap its user namespace. The runner is thrown away after the job.
        works() { bwrap --unshare-all --ro-bind / / true; }
        works 2>/dev/null || { sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0 && works; }
    - name: Install greenloop
      shell: bash
      run: |
        # The project's own Python comes first on PATH, and may be too old.
        for python in python3 /usr/bin/python3 python3.13 python3.12 python3.11; do
          "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && break
        done
        "$python" -m venv "$RUNNER_TEMP/greenloop"
        "$RUNNER_TEMP/greenloop/bin/pip" install --quiet --disable-pip-version-check uv
        "$RUNNER_TEMP/greenloop/bin/uv" pip install --quiet --python "$RUNNER_TEMP/greenloop" "$GITHUB_ACTION_PATH"
    - name: Run greenloop
      id: run
      shell: bash
      env:
        CI: "true"
        GH_TOKEN: ${{ inputs.github-token }}
        INPUT_KEY: ${{ inputs.anthropic-api-key }}
        INPUT_ISSUES: ${{ inputs.issues }}
        INPUT_LIST: ${{ inputs.list }}
        INPUT_PR_EACH: ${{ inputs.pr-each }}
        INPUT_BUDGET: ${{ inputs.budget }}
        INPUT_FOR: ${{ inputs.for }}
        INPUT_MODEL: ${{ inputs.model }}
      run: |
        [ -z "$INPUT_KEY" ] || export ANTHROPIC_API_KEY=$INPUT_KEY
        # git asks gh for the token, so that no file holds it.
        git config credential.helper '!gh auth git-credential'
        git config user.name >/dev/null || git config user.name 'github-actions[bot]'
        git config user.email >/dev/null || git config user.email '41898282+github-actions[bot]@users.noreply.github.com'
        [ "$(git rev-parse --is-shallow-repository)" = false ] || git fetch --quiet --unshallow origin
        options=(--json --autonomy autonomous)
        if [ "$INPUT_PR_EACH" = true ]; then options+=(--pr-each); else options+=(--pr); fi
        [ -z "$INPUT_ISSUES" ] || options+=("--issues=$INPUT_ISSUES")
        [ -z "$INPUT_BUDGET" ] || options+=("--budget=$INPUT_BUDGET")
        [ -z "$INPUT_FOR" ] || options+=("--for=$INPUT_FOR")
        [ -z "$INPUT_MODEL" ] || options+=("--model=$INPUT_MODEL")
        [ -z "$INPUT_LIST" ] || options+=(-- "$INPUT_LIST")
        report=$RUNNER_TEMP/greenloop.json
        echo "report=$report" >> "$GITHUB_OUTPUT"
        # The runner would obey a line of an issue's or a model's that begins with "::".
        pause=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
        echo "::stop-commands::$pause"
        status=0
        "$RUNNER_TEMP/greenloop/bin/greenloop" run "${options[@]}" 2>&1 > "$report" || status=$?
        echo "::$pause::"
        # A task that is stuck, or waits for a person, is reported on GitHub. It does not fail the job.
        [ -s "$report" ] || exit 2
        case $status in
          1 | 3) echo "::warning::Some tasks are not done. The log of this step says why." ;;
          *) exit "$status" ;;
        esac
