version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - forbidigo
    - gocognit
    - gocritic
    - intrange
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    gocognit:
      min-complexity: 35
    revive:
      rules:
        - name: context-as-argument
        - name: error-return
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: unreachable-code
        - name: var-naming
    forbidigo:
      forbid:
        - pattern: ^time\.(Now|Since|Until|Sleep|After|AfterFunc|NewTimer|NewTicker|Tick)$
          msg: the scheduler is given the time
    depguard:
      rules:
        model:
          files: ["**/internal/model/**"]
          deny:
            - pkg: github.com/clew-project/clew
              desc: model imports nothing of clew's
        scheduler:
          files: ["**/internal/scheduler/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/clew-project/clew/internal/model
            - github.com/clew-project/clew/internal/scheduler
          deny:
            - pkg: github.com/clew-project/clew
              desc: the scheduler imports only model
            - pkg: sync
              desc: the scheduler has no goroutines or locks
            - pkg: os
              desc: the scheduler does no I/O
            - pkg: log
              desc: the scheduler does not log
        foundations:
          files: ["**/internal/hadoop/**", "**/internal/conf/**", "**/internal/wire/**", "!**/kdctest/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/clew-project/clew/internal/model
            - github.com/clew-project/clew/internal/hadoop
            - github.com/clew-project/clew/internal/conf
            - github.com/clew-project/clew/internal/lazy
          deny:
            - pkg: github.com/clew-project/clew
              desc: formats and configuration know nothing of what uses them
        libraries:
          files:
            - "**/internal/**"
            - "!$test"
            - "!**/internal/cli/**"
            - "!**/internal/cluster/**"
            - "!**/internal/resourcemanager/**"
            - "!**/internal/nodemanager/**"
          list-mode: lax
          allow:
            - github.com/clew-project/clew/internal/resourcemanager/lifecycle # its plain values
          deny:
            - pkg: github.com/clew-project/clew/internal/resourcemanager
              desc: daemons import libraries, never the reverse
            - pkg: github.com/clew-project/clew/internal/nodemanager
              desc: daemons import libraries, never the reverse
        nodes:
          files: ["**/internal/nodemanager/**", "!$test"]
          deny:
            - pkg: github.com/clew-project/clew/internal/resourcemanager
              desc: daemons meet only on the wire
        managers:
          files: ["**/internal/resourcemanager/**", "!$test"]
          deny:
            - pkg: github.com/clew-project/clew/internal/nodemanager
              desc: daemons meet only on the wire
        commands:
          files: ["**/internal/**", "!**/internal/cli/**"]
          deny:
            - pkg: github.com/clew-project/clew/internal/cli$
              desc: only main imports the commands
  exclusions:
    presets: [std-error-handling]
    rules:
      - linters: [forbidigo]
        path-except: internal/scheduler/
      - linters: [forbidigo]
        path: _test\.go

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
