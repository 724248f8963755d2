apiVersion: fountain/v1
kind: Agent
metadata: {name: planner}
spec:
  description: Plans the day's work.
  runtime: claude
  model: anthropic/claude-sonnet-4-6
  system: Keep the plan in ~/plan.md. Send each task to a teammate, and wait for the reply.
---
apiVersion: fountain/v1
kind: Agent
metadata: {name: researcher}
spec:
  description: Looks things up.
  runtime: claude
  model: anthropic/claude-sonnet-4-6
---
apiVersion: fountain/v1
kind: Teammate
metadata: {name: Wren}
spec: {agent: planner}
---
apiVersion: fountain/v1
kind: Teammate
metadata: {name: Finch}
spec: {agent: researcher}
---
apiVersion: fountain/v1
kind: Schedule
metadata: {name: morning plan}
spec:
  agent: planner
  cron: 0 9 * * mon-fri
  timezone: Europe/Berlin
  prompt: Bring the plan up to date, and hand out today's tasks.
