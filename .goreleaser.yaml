version: 2
project_name: draingate

builds:
  - main: ./cmd/bot
    binary: draingate
    env: [CGO_ENABLED=0]
    flags: [-trimpath, -buildvcs=true]
    # The version is the tag that the Go toolchain stamps in.
    ldflags: [-s, -w]
    mod_timestamp: "{{ .CommitTimestamp }}"
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64, windows_amd64]

archives:
  - formats: [tar.gz]
    format_overrides:
      - {goos: windows, formats: [zip]}
    files: [LICENSE, README.md, docs]

checksum:
  name_template: checksums.txt
