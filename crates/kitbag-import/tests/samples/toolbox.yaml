tools:
  - id: git
    description: "Café’s repository, see https://example.com/a//b /* here */ # too"
    source:
      type: cli
      command: git
      env: { PORT: 8080, DEBUG: true }
      timeoutMs: 5000
    actions:
      - name: log
        description:
        effect: read
        inputSchema:
          type: object
          properties:
            path: { type: string }
            count: { type: integer, default: 10, multipleOf: .50 }
        target:
          args: [log, -n, "{count}", { when: path, args: [--, "{path}"] }]
  - id: memory
    source: { type: mcp, command: memory, args: [-v, 1.10], prefix: false }
loadouts:
  review:
    toolIds: [git, memory]
    exposure:
      memory.delete_*: hidden
