package binding

import (
	"fountain/client"
	"fountain/internal/store/db"
)

type preset struct {
	id, name, host, shape, key string
	header, prefix, username   string
	headers                    map[string]string
	// unusable says why the preset cannot be saved as it stands.
	unusable string
}

var presets = []preset{
	{id: "airtable", name: "Airtable", host: "api.airtable.com", shape: Bearer, key: "AIRTABLE_TOKEN"},
	{id: "anthropic", name: "Anthropic", host: "api.anthropic.com", shape: APIKey, key: "ANTHROPIC_API_KEY", header: "x-api-key"},
	{id: "aws-s3", name: "Amazon S3", host: "*.amazonaws.com", shape: Custom, key: "AWS_SECRET_ACCESS_KEY",
		unusable: "AWS signs each request with the secret, so the sandbox must hold it."},
	{id: "bitbucket-git", name: "Bitbucket (git)", host: "bitbucket.org", shape: Basic, key: "BITBUCKET_TOKEN", username: "x-token-auth"},
	{id: "cloudflare", name: "Cloudflare", host: "api.cloudflare.com", shape: Bearer, key: "CLOUDFLARE_API_TOKEN"},
	{id: "datadog", name: "Datadog", host: "api.datadoghq.com", shape: APIKey, key: "DD_API_KEY", header: "DD-API-KEY"},
	{id: "digitalocean", name: "DigitalOcean", host: "api.digitalocean.com", shape: Bearer, key: "DIGITALOCEAN_TOKEN"},
	{id: "discord", name: "Discord", host: "discord.com/api/*", shape: APIKey, key: "DISCORD_BOT_TOKEN", header: "Authorization", prefix: "Bot "},
	{id: "figma", name: "Figma", host: "api.figma.com", shape: APIKey, key: "FIGMA_TOKEN", header: "X-Figma-Token"},
	{id: "gemini", name: "Google Gemini", host: "generativelanguage.googleapis.com", shape: APIKey, key: "GEMINI_API_KEY", header: "x-goog-api-key"},
	{id: "github", name: "GitHub", host: "api.github.com", shape: Bearer, key: "GITHUB_TOKEN"},
	{id: "github-git", name: "GitHub (git)", host: "github.com", shape: Basic, key: "GITHUB_TOKEN", username: "x-access-token"},
	{id: "gitlab", name: "GitLab", host: "gitlab.com/api/*", shape: Bearer, key: "GITLAB_TOKEN"},
	{id: "gitlab-git", name: "GitLab (git)", host: "gitlab.com", shape: Basic, key: "GITLAB_TOKEN", username: "oauth2"},
	{id: "huggingface", name: "Hugging Face", host: "huggingface.co", shape: Bearer, key: "HF_TOKEN"},
	{id: "jira", name: "Jira", host: "*.atlassian.net", shape: Basic, key: "JIRA_API_TOKEN",
		unusable: "Give your own site as the host, and your Atlassian email address as the username."},
	{id: "linear", name: "Linear", host: "api.linear.app", shape: APIKey, key: "LINEAR_API_KEY", header: "Authorization"},
	{id: "netlify", name: "Netlify", host: "api.netlify.com", shape: Bearer, key: "NETLIFY_AUTH_TOKEN"},
	{id: "notion", name: "Notion", host: "api.notion.com", shape: Bearer, key: "NOTION_TOKEN"},
	{id: "openai", name: "OpenAI", host: "api.openai.com", shape: Bearer, key: "OPENAI_API_KEY"},
	{id: "openrouter", name: "OpenRouter", host: "openrouter.ai/api/*", shape: Bearer, key: "OPENROUTER_API_KEY"},
	{id: "pagerduty", name: "PagerDuty", host: "api.pagerduty.com", shape: Custom, key: "PAGERDUTY_TOKEN",
		headers: map[string]string{"Authorization": "Token token={{ PAGERDUTY_TOKEN }}", "Accept": "application/vnd.pagerduty+json;version=2"}},
	{id: "resend", name: "Resend", host: "api.resend.com", shape: Bearer, key: "RESEND_API_KEY"},
	{id: "sendgrid", name: "SendGrid", host: "api.sendgrid.com", shape: Bearer, key: "SENDGRID_API_KEY"},
	{id: "sentry", name: "Sentry", host: "sentry.io/api/*", shape: Bearer, key: "SENTRY_AUTH_TOKEN"},
	{id: "slack", name: "Slack", host: "slack.com/api/*", shape: Bearer, key: "SLACK_BOT_TOKEN"},
	{id: "stripe", name: "Stripe", host: "api.stripe.com", shape: Bearer, key: "STRIPE_SECRET_KEY"},
	{id: "telegram", name: "Telegram", host: "api.telegram.org", shape: Substitute, key: "TELEGRAM_BOT_TOKEN"},
	{id: "twilio", name: "Twilio", host: "api.twilio.com", shape: Basic, key: "TWILIO_AUTH_TOKEN",
		unusable: "Give your account SID as the username."},
	{id: "vercel", name: "Vercel", host: "api.vercel.com", shape: Bearer, key: "VERCEL_TOKEN"},
}

// Presets lists how well-known services take their credentials.
func Presets() []client.SecretBindingPreset {
	list := make([]client.SecretBindingPreset, len(presets))
	for i, p := range presets {
		if p.headers == nil {
			p.headers = map[string]string{}
		}
		list[i] = client.SecretBindingPreset{
			ID: p.id, Name: p.name, Host: p.host, AuthType: p.shape, SuggestedKey: db.Null(p.key),
			Header: db.Null(p.header), Prefix: db.Null(p.prefix), Username: db.Null(p.username), Headers: p.headers,
			Description: db.Null(p.unusable), Usable: p.unusable == "",
		}
	}
	return list
}
