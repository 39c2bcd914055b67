version: "2"

run:
  relative-path-mode: cfg

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - gocritic
    - godox
    - intrange
    - misspell
    - nilnesserr
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    errorlint:
      errorf: false # %v is how a cause is shown without being matched by errors.Is
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        internal:
          list-mode: lax
          files: ["${base-path}/internal/**/*.go", "!$test"]
          allow:
            - github.com/echolog/echolog/codec
            - github.com/echolog/echolog/client
            - github.com/echolog/echolog/internal
          deny:
            - pkg: github.com/echolog/echolog
              desc: internal knows neither the broker nor the test rigs
        codec:
          list-mode: lax
          files: ["${base-path}/codec/*.go", "${base-path}/codec/**/*.go", "!$test"]
          allow:
            - github.com/echolog/echolog/internal/decode
            - github.com/echolog/echolog/internal/errcode
            - github.com/echolog/echolog/internal/feature
          deny:
            - pkg: github.com/echolog/echolog
              desc: codec keeps to bytes
        storage:
          list-mode: lax
          files: ["${base-path}/storage/*.go", "${base-path}/storage/**/*.go", "!$test"]
          allow:
            - github.com/echolog/echolog/codec
            - github.com/echolog/echolog/internal
            - github.com/echolog/echolog/storage
          deny:
            - pkg: github.com/echolog/echolog
              desc: storage stands on codec alone
        replica:
          list-mode: lax
          files: ["${base-path}/replica/*.go", "${base-path}/replica/**/*.go", "!$test"]
          allow:
            - github.com/echolog/echolog/codec
            - github.com/echolog/echolog/internal
            - github.com/echolog/echolog/storage
            - github.com/echolog/echolog/replica
            - github.com/echolog/echolog/zkmeta/tree
          deny:
            - pkg: github.com/echolog/echolog
              desc: replica stands on storage, and on the state of its partition
        zkmeta:
          list-mode: lax
          files: ["${base-path}/zkmeta/*.go", "${base-path}/zkmeta/**/*.go", "!$test"]
          allow:
            - github.com/echolog/echolog/codec
            - github.com/echolog/echolog/internal
            - github.com/echolog/echolog/zkmeta
          deny:
            - pkg: github.com/echolog/echolog
              desc: zkmeta stands on codec alone
        client:
          list-mode: lax
          files: ["${base-path}/client/*.go", "${base-path}/client/**/*.go", "!$test"]
          allow:
            - github.com/echolog/echolog/codec
            - github.com/echolog/echolog/internal
            - github.com/echolog/echolog/client
          deny:
            - pkg: github.com/echolog/echolog
              desc: client stands on codec alone
        server:
          list-mode: lax
          files: ["${base-path}/server/*.go", "${base-path}/server/**/*.go", "!$test"]
          allow:
            - github.com/echolog/echolog/codec
            - github.com/echolog/echolog/internal
            - github.com/echolog/echolog/storage
            - github.com/echolog/echolog/replica
            - github.com/echolog/echolog/zkmeta
            - github.com/echolog/echolog/server
          deny:
            - pkg: github.com/echolog/echolog
              desc: server does not know its clients or its tests
        adapters:
          list-mode: lax
          files: ["${base-path}/server/native/*.go", "${base-path}/server/kafka/*.go", "!$test"]
          deny:
            - pkg: github.com/echolog/echolog/server/broker
              desc: an adapter reaches the broker only through its session
            - pkg: github.com/echolog/echolog/server/group
              desc: an adapter reaches the groups only through its session
            - pkg: github.com/echolog/echolog/server/transaction
              desc: an adapter reaches the transactions only through its session
        cmd:
          list-mode: lax
          files: ["${base-path}/cmd/**/*.go", "!$test"]
          allow:
            - github.com/echolog/echolog/server$
            - github.com/echolog/echolog/client
            - github.com/echolog/echolog/storage
            - github.com/echolog/echolog/internal
          deny:
            - pkg: github.com/echolog/echolog
              desc: the command is flags and printing over server, client and storage
        apart:
          list-mode: lax
          files: ["${base-path}/test/check/*.go", "${base-path}/test/harness/*.go", "!$test"]
          deny:
            - pkg: github.com/echolog/echolog
              desc: the checker and the harness stand apart from the product
        gnet:
          list-mode: lax
          files: ["$all", "!${base-path}/server/reactor/*.go"]
          deny:
            - pkg: github.com/panjf2000/gnet
              desc: only server/reactor knows gnet
        zk:
          list-mode: lax
          files: ["$all", "!${base-path}/zkmeta/**", "!${base-path}/bench/**", "!$test"]
          deny:
            - pkg: github.com/go-zookeeper/zk
              desc: only zkmeta knows ZooKeeper
  exclusions:
    presets:
      - comments
      - std-error-handling
    rules:
      - path: internal/errcode/errcode\.go # protocol codes, named as the protocol names them
        linters: [errname]

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/echolog/echolog

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
