name: Install kopsan
description: Downloads a release of kopsan, checks its SHA-256 and puts it on PATH

inputs:
  version:
    description: The release, such as 0.1.0
    required: true
  sha256:
    description: The checksum of this runner's archive, from the release's SHA256SUMS
    required: true
  releases:
    description: A URL that has v<version>/<archive> below it. By default, this repository's releases
    required: false

runs:
  using: composite
  steps:
    - name: Install kopsan
      shell: bash
      env:
        VERSION: ${{ inputs.version }}
        SHA256: ${{ inputs.sha256 }}
        RELEASES: ${{ inputs.releases || format('{0}/{1}/releases/download', github.server_url, github.action_repository || github.repository) }}
      run: |
        fail() { echo "::error title=kopsan::$1"; exit 1; }
        version=$(tr -d '[:space:]' <<<"${VERSION#[vV]}")
        [[ $version =~ ^[0-9]+\.[0-9]+\.[0-9]+[0-9A-Za-z.+-]*$ ]] ||
          fail "Set the input version to a release, such as 0.1.0."
        wanted=$(tr -d '[:space:]' <<<"${SHA256#sha256:}" | tr A-F a-f)
        [[ $wanted =~ ^[0-9a-f]{64}$ ]] ||
          fail "Set the input sha256 to the archive's 64 hex digits in the release's SHA256SUMS."
        case $RUNNER_OS-$RUNNER_ARCH in
          Linux-X64) target=x86_64-unknown-linux-gnu ;;
          Linux-ARM64) target=aarch64-unknown-linux-gnu ;;
          macOS-ARM64) target=aarch64-apple-darwin ;;
          Windows-X64) target=x86_64-pc-windows-msvc ;;
          *) fail "There is no release for $RUNNER_OS on $RUNNER_ARCH. Use cargo install." ;;
        esac

        name=kopsan-$version-$target
        cd "$RUNNER_TEMP"
        curl --fail --silent --show-error --location --retry 3 --max-time 300 \
          --output "$name.tar.gz" --url "${RELEASES%/}/v$version/$name.tar.gz" ||
          fail "$name.tar.gz could not be downloaded. Check the inputs version and releases."
        found=$(openssl dgst -sha256 -r <"$name.tar.gz" | cut -c 1-64)
        [ "$found" = "$wanted" ] ||
          fail "$name.tar.gz does not have the given sha256, so it was not installed. Compare with its line in SHA256SUMS."
        tar -xzf "$name.tar.gz"
        echo "$RUNNER_TEMP/$name" >>"$GITHUB_PATH"
