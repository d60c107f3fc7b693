name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    # The rigs need Debian 12's programs, and the right to make network namespaces.
    container:
      image: rust:1-bookworm
      options: --privileged --init
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - run: rustup component add clippy rustfmt
      - run: scripts/test
      - run: scripts/package
      - uses: actions/upload-artifact@v4
        with:
          name: framewire-Debian
          path: target/packages/*

  container:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: docker build -f packaging/Containerfile -t framewire-relay .
      - name: Serve, and make a link
        run: |
          docker run -d --name relay --read-only --cap-drop ALL -p 127.0.0.1:7420:7420 framewire-relay
          curl --fail --retry 20 --retry-all-errors --retry-delay 1 http://127.0.0.1:7420/healthz
          docker exec relay framewire-relay token --role node --node desk

  desktop:
    strategy:
      fail-fast: false
      matrix:
        os: [windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - run: rustup update stable && rustup component add clippy

      - name: Install GStreamer and NASM
        if: runner.os == 'macOS'
        run: brew install gstreamer nasm

      - name: Install GStreamer and NASM
        if: runner.os == 'Windows'
        shell: pwsh
        run: |
          choco install --no-progress nasm pkgconfiglite
          foreach ($part in 'gstreamer-1.0', 'gstreamer-1.0-devel') {
            $file = "$env:RUNNER_TEMP\$part.msi"
            Invoke-WebRequest "https://gstreamer.freedesktop.org/data/pkg/windows/1.24.8/msvc/$part-msvc-x86_64-1.24.8.msi" -OutFile $file
            Start-Process msiexec -Wait -ArgumentList '/i', $file, '/qn', 'ADDLOCAL=ALL', 'INSTALLDIR=C:\gstreamer'
          }
          'C:\gstreamer\1.0\msvc_x86_64\bin', 'C:\Program Files\NASM' >> $env:GITHUB_PATH
          'PKG_CONFIG_PATH=C:\gstreamer\1.0\msvc_x86_64\lib\pkgconfig' >> $env:GITHUB_ENV

      - run: cargo clippy --locked --workspace --all-targets -- -D warnings
      - run: cargo build --locked --workspace
      - run: cargo test --locked --workspace

      # A macOS runner has nobody to allow screen recording, so there the browser stands in.
      - name: Share and take a snapshot
        env:
          SOURCE: ${{ runner.os == 'Windows' && 'windows' || 'browser' }}
        run: |
          target/debug/framewire share --json --listen 127.0.0.1:0 --source "$SOURCE" >events &
          for _ in $(seq 60); do [ -s events ] || sleep 1; done
          target/debug/framewire snapshot "$(head -n 1 events | jq -r .watch_url)" screen.png
          kill $!

      - run: scripts/package
      - uses: actions/upload-artifact@v4
        with:
          name: framewire-${{ runner.os }}
          path: target/packages/*
