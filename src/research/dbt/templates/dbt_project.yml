# This file is yours: `tickwell build` writes it only if it is missing.
name: tickwell
profile: tickwell

# Makes the views that the sources stand for.
on-run-start:
  - "{{ tickwell_views() }}"

flags:
  send_anonymous_usage_stats: false
