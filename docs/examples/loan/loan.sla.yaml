# Of a check's instances, the quickest is called. Agents move only if answers come to take longer than this.
goal: response time under 3 s
