name: blvq gate
description: Fails the job unless a vision-language model's phone build meets its size and quality budgets.

inputs:
  model:
    description: The float model, as a folder or a hub id. Quality is measured against it.
    required: true
  lora:
    description: A PEFT adapter to merge into the model.
  build:
    description: A finished build to judge. Without one, the model is built into dist.
  budget:
    description: A budget file. Without one, only the default budgets apply.
  images:
    description: A folder of photos and videos to measure on.
  build-flags:
    description: More flags for blvq build, one on each line, as in --recipe=q4_k_m.
  verify-flags:
    description: More flags for blvq verify, one on each line, as in --max-size=450MB.
  reports:
    description: The folder for report.json, report.html, report.md and report.xml.
    default: blvq-report

outputs:
  verdict:
    description: pass, fail, or inconclusive if there is no verdict. The step fails unless it is pass.
    value: ${{ steps.gate.outputs.verdict }}

runs:
  using: composite
  steps:
    - uses: actions/setup-go@v7
      with:
        go-version-file: ${{ github.action_path }}/go.mod
        go-version-file-latest-patch: true
        # setup-go can key its cache only by files in the workspace, which this action's go.sum is not.
        cache: false

    - id: install
      shell: bash
      run: |
        GOBIN="$RUNNER_TEMP/blvq" go install -C "$GITHUB_ACTION_PATH" ./cmd/blvq
        echo "$RUNNER_TEMP/blvq" >> "$GITHUB_PATH"

    - id: gate
      shell: bash
      # Inputs reach the script as variables, so that no value can become shell code.
      env:
        MODEL: ${{ inputs.model }}
        LORA: ${{ inputs.lora }}
        BUILD: ${{ inputs.build }}
        BUDGET: ${{ inputs.budget }}
        IMAGES: ${{ inputs.images }}
        BUILD_FLAGS: ${{ inputs.build-flags }}
        VERIFY_FLAGS: ${{ inputs.verify-flags }}
        REPORTS: ${{ inputs.reports }}
      run: |
        # with_flags LINES COMMAND... runs the command with each line that is not empty as one more argument.
        with_flags() {
          local lines=$1 line
          shift
          while read -r line; do
            [ -z "$line" ] || set -- "$@" "$line"
          done <<< "$lines"
          "$@"
        }
        gate() {
          if [ -z "$BUILD" ]; then
            BUILD=dist
            with_flags "$BUILD_FLAGS" blvq build "$MODEL" ${LORA:+--lora "$LORA"} --no-verify --output "$BUILD" || return
          fi
          with_flags "$VERIFY_FLAGS" blvq verify "$BUILD" --reference "$MODEL" ${LORA:+--lora "$LORA"} \
            ${BUDGET:+--budget "$BUDGET"} ${IMAGES:+--images "$IMAGES"} --report "$REPORTS/report.json" \
            --html "$REPORTS/report.html" --markdown "$REPORTS/report.md" --junit "$REPORTS/report.xml"
        }

        mkdir -p "$REPORTS"
        rm -f "$REPORTS/report.md" # an earlier step's summary must not stand for this one
        status=0
        gate || status=$?
        case $status in
          0) verdict=pass ;;
          1) verdict=fail ;;
          *) verdict=inconclusive ;;
        esac
        echo "verdict=$verdict" >> "$GITHUB_OUTPUT"
        if [ -f "$REPORTS/report.md" ]; then
          cat "$REPORTS/report.md"
        else
          echo "blvq stopped before it wrote a report. The step's log says why."
        fi >> "$GITHUB_STEP_SUMMARY"
        exit "$status"
