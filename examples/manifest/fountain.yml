# The machine. Its setup runs once, and later launches start from the result.
apiVersion: fountain/v1
kind: Environment
metadata:
  name: shop
spec:
  env_vars:
    SHOP_REGION: eu
  setup_script: |
    set -e
    mkdir -p /work/shop
    echo 'Prices are in cents.' > /work/shop/NOTES.md
  networking_type: limited
  networking_config:
    allowed_hosts: [api.stripe.com]
---
# Secrets that a launch may attach: fountain run fixer --vault staging -p '...'
apiVersion: fountain/v1
kind: Vault
metadata:
  name: staging
spec:
  secrets:
    STRIPE_KEY: ${STRIPE_KEY} # or a reference, such as op://dev/stripe/key
---
apiVersion: fountain/v1
kind: Agent
metadata:
  name: fixer
spec:
  description: Fixes bugs in the shop.
  runtime: claude
  model: anthropic/claude-sonnet-4-6
  environment: shop
  system: Read /work/shop/NOTES.md first. Make the smallest change that works.
  budget: {tokens: 2000000, seconds: 1800}
