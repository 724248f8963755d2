// Package config reads the server's settings from environment variables.
//
// Each setting is a field of [Config]: its tags give the variable, the default
// and the sentence that docs/configuration.md shows.
package config

import (
	"net/netip"
	"time"
)

// Config holds every setting. An empty variable counts as unset.
type Config struct {
	Server    `section:"Server"`
	Storage   `section:"Storage"`
	Sandboxes `section:"Sandboxes"`
	Providers `section:"Providers"`
	Models    `section:"Models and the broker"`
	Accounts  `section:"Accounts"`
	Mail      `section:"Mail"`
	Webhooks  `section:"Webhooks"`
	Credits   `section:"Credits"`
	Support   `section:"Support reports"`
	Retention `section:"Retention"`
}

// Server is how the server listens and reports.
type Server struct {
	Host                string         `env:"HOST" default:"127.0.0.1" doc:"The address to listen on."`
	Port                int            `env:"PORT" default:"4000" doc:"The port to listen on. 0 picks a free one."`
	PublicURL           string         `env:"PUBLIC_URL" kind:"url" doc:"The base of links in mail and redirects; by default, the listening address. With https, cookies are secure and HSTS is sent."`
	NodeURL             string         `env:"NODE_URL" kind:"url" doc:"Where other nodes reach this one. By default the listening address, or the host's name if that is every address."`
	LogLevel            string         `env:"LOG_LEVEL" default:"info" oneof:"debug,info,warn,error" doc:"At debug, every request is logged."`
	LogFormat           string         `env:"LOG_FORMAT" default:"text" oneof:"text,json" doc:"The format of the log on stderr."`
	RateLimitPerMinute  int            `env:"RATE_LIMIT_PER_MINUTE" default:"6000" doc:"Requests a minute for each valid key, and otherwise for each address. 0 is off; the limits on sign-in routes stay."`
	TrustedProxies      []netip.Prefix `env:"TRUSTED_PROXIES" doc:"CIDRs of the proxies whose X-Forwarded-For is believed."`
	CORSOrigins         []string       `env:"API_CORS_ORIGINS" doc:"Origins whose pages may call the API with a bearer key, or *."`
	MetricsHost         string         `env:"METRICS_HOST" default:"127.0.0.1" doc:"The address of the metrics listener."`
	MetricsPort         int            `env:"METRICS_PORT" doc:"The port that serves Prometheus metrics at /metrics, without authentication. Unset or 0 is off."`
	OTLPEndpoint        string         `env:"OTEL_EXPORTER_OTLP_ENDPOINT" kind:"url" doc:"The OpenTelemetry collector that receives traces over HTTP."`
	OTLPHeaders         string         `env:"OTEL_EXPORTER_OTLP_HEADERS" doc:"Headers for that collector: a comma list of name=value, with the values URL-encoded."`
	OTelServiceName     string         `env:"OTEL_SERVICE_NAME" default:"fountain" doc:"The service's name in traces."`
	ConversationsAppURL string         `env:"CONVERSATIONS_APP_URL" doc:"The catalog's address of the conversations app; by default, the built-in one."`
	TeamAppURL          string         `env:"TEAM_APP_URL" doc:"The catalog's address of the team app; by default, the built-in one."`
	ProductName         string         `env:"PRODUCT_NAME" default:"Fountain" doc:"The name used in mail and on pages."`
}

// Storage is where the server keeps its state.
type Storage struct {
	DataDir     string `env:"FOUNTAIN_DATA_DIR" doc:"Holds the SQLite database, the master key and sandboxes' disks. By default, fountain in the XDG data directory."`
	RuntimeDir  string `env:"FOUNTAIN_RUNTIME_DIR" doc:"Where agents are installed. By default, runtimes in the data directory."`
	DatabaseURL string `env:"DATABASE_URL" doc:"A PostgreSQL URL. Unset, the server uses SQLite."`
	PoolSize    int    `env:"POOL_SIZE" default:"10" doc:"Connections to the database."`
	MasterKey   string `env:"MASTER_SECRETS_KEY" doc:"32 bytes in base64url, which wrap every tenant's key. Unset, the first start writes master.key in the data directory."`
}

// Sandboxes bounds the machines that agents run on.
type Sandboxes struct {
	SandboxMemoryMB      int            `env:"SANDBOX_MEMORY_MB" default:"4096" doc:"The most memory that one sandbox may use."`
	SandboxCPUs          float64        `env:"SANDBOX_CPUS" default:"2" doc:"The most cores that one sandbox may use."`
	SandboxDiskGB        float64        `env:"SANDBOX_DISK_GB" default:"20" doc:"The most that one sandbox may write to its disk. Takes fractions."`
	SandboxIdleTimeout   time.Duration  `env:"SANDBOX_IDLE_TIMEOUT_MINUTES" default:"60" unit:"1m" doc:"Suspends a sandbox after this long with no turn. Takes fractions; 0 is off."`
	SandboxParkedExpiry  time.Duration  `env:"SANDBOX_PARKED_DAYS" default:"0" unit:"24h" doc:"Destroys the disk of a sandbox that has been suspended for this long, and with it the agent's memory. Takes fractions; 0 is off."`
	PreviewDomain        string         `env:"PREVIEW_DOMAIN" default:"localhost" doc:"Previews are served on names under it. For remote users, point a wildcard of a domain that you use for nothing else at this server."`
	SandboxMaxLifetime   time.Duration  `env:"SANDBOX_MAX_LIFETIME_HOURS" default:"0" unit:"1h" doc:"Ends a continuous run after this long. Takes fractions; 0 is off."`
	SandboxCapFloor      int            `env:"SANDBOX_CAP_FLOOR" default:"2" doc:"With credits on, the fewest awake sandboxes that an account is allowed."`
	SandboxCapCeiling    int            `env:"SANDBOX_CAP_CEILING" doc:"The most awake sandboxes of one account. By default 20 with credits on, and otherwise what the machine's memory allows."`
	SandboxFleetCeiling  int            `env:"SANDBOX_FLEET_CEILING" doc:"The most awake sandboxes on the server. By default, what the machine's memory allows, or 1,000 if sandboxes run elsewhere. Several nodes share one count."`
	SandboxAllowPrivate  []netip.Prefix `env:"SANDBOX_ALLOW_PRIVATE" doc:"CIDRs of loopback or private addresses that sandboxes may reach."`
	LayerLifetime        time.Duration  `env:"LAYER_LIFETIME_HOURS" default:"168" unit:"1h" doc:"Builds an environment's cached layers afresh after this long. Takes fractions; with 0, every launch builds."`
	LayerCacheGB         float64        `env:"LAYER_CACHE_GB" default:"50" doc:"The most disk that cached layers take, apart from retired ones that sandboxes still lie on."`
	ConversationMaxDepth int            `env:"CONVERSATION_MAX_DEPTH" default:"5" doc:"How deep agents may start agents. 0 forbids it."`
	LogOutputBudgetMB    float64        `env:"LOG_OUTPUT_BUDGET_MB" default:"50" doc:"A turn that prints more than this is stopped and fails. 0 is off."`
}

// Providers is where sandboxes run.
type Providers struct {
	SandboxProvider          string `env:"SANDBOX_PROVIDER" oneof:"local,docker,kubernetes,runner,sprites,e2b,daytona,trusted" doc:"Where sandboxes run unless their agent says. By default local, or docker where that cannot run. trusted isolates nothing."`
	TrustedIfNeeded          bool   `env:"FOUNTAIN_TRUSTED_IF_NEEDED" default:"false" doc:"Uses trusted where neither local nor docker can run. It is how fountain run --trusted starts its server."`
	SandboxImage             string `env:"SANDBOX_IMAGE" doc:"The image of sandboxes on Docker and Kubernetes. By default Docker builds one, and Kubernetes uses buildpack-deps:bookworm-scm."`
	SandboxArch              string `env:"SANDBOX_ARCH" oneof:"amd64,arm64" doc:"The processor of the sandboxes' machines. By default, the server's."`
	SandboxNetworkUnenforced bool   `env:"SANDBOX_NETWORK_UNENFORCED" default:"false" doc:"Leaves the own network of pods and hosted machines open, where it cannot be blocked. A limited environment is then refused there."`
	RunnersEnabled           bool   `env:"SANDBOX_RUNNERS_ENABLED" default:"true" doc:"Lets accounts serve sandboxes from their own machines."`
	DockerHost               string `env:"DOCKER_HOST" doc:"A unix:// or plain tcp:// address of Docker or Podman. By default, the first of their usual sockets."`
	KubernetesURL            string `env:"KUBERNETES_URL" default:"https://kubernetes.default.svc" kind:"url" doc:"The cluster's API."`
	KubernetesTokenFile      string `env:"KUBERNETES_TOKEN_FILE" default:"/var/run/secrets/kubernetes.io/serviceaccount/token" doc:"Holds the server's token for it."`
	KubernetesCAFile         string `env:"KUBERNETES_CA_FILE" default:"/var/run/secrets/kubernetes.io/serviceaccount/ca.crt" doc:"Holds the authority of its certificate."`
	KubernetesNamespace      string `env:"KUBERNETES_NAMESPACE" default:"fountain-sandboxes" doc:"The namespace of sandboxes. Keep nothing else in it."`
	KubernetesRuntimeClass   string `env:"KUBERNETES_RUNTIME_CLASS" doc:"The RuntimeClass of their pods, such as one for gVisor or Kata."`
	KubernetesStorageClass   string `env:"KUBERNETES_STORAGE_CLASS" doc:"The StorageClass of their disks. By default, the cluster's."`
	SpritesToken             string `env:"SPRITES_TOKEN" doc:"Turns on Sprites."`
	SpritesURL               string `env:"SPRITES_BASE_URL" default:"https://api.sprites.dev" kind:"url" doc:"Its API."`
	E2BKey                   string `env:"E2B_API_KEY" doc:"Turns on E2B."`
	E2BURL                   string `env:"E2B_BASE_URL" default:"https://api.e2b.app" kind:"url" doc:"Its API."`
	E2BTemplate              string `env:"E2B_TEMPLATE" default:"base" doc:"The template of its sandboxes."`
	DaytonaKey               string `env:"DAYTONA_API_KEY" doc:"Turns on Daytona."`
	DaytonaURL               string `env:"DAYTONA_API_URL" default:"https://app.daytona.io/api" kind:"url" doc:"Its API."`
	DaytonaSnapshot          string `env:"DAYTONA_SNAPSHOT" doc:"The snapshot of its sandboxes. By default, Daytona's."`
}

// Models is how model vendors are reached.
type Models struct {
	BrokerEnabled      bool          `env:"BROKER_ENABLED" default:"true" doc:"Keeps bound credentials out of sandboxes, which hold placeholders."`
	BrokerLogRetention time.Duration `env:"BROKER_LOG_RETENTION_HOURS" default:"168" unit:"1h" doc:"How long the egress log is kept."`
	AnthropicBaseURL   string        `env:"ANTHROPIC_BASE_URL" kind:"url" doc:"Stands in for https://api.anthropic.com."`
	OpenAIBaseURL      string        `env:"OPENAI_BASE_URL" kind:"url" doc:"Stands in for https://api.openai.com/v1."`
	GeminiBaseURL      string        `env:"GEMINI_BASE_URL" kind:"url" doc:"Stands in for https://generativelanguage.googleapis.com."`
	AvatarModel        string        `env:"AVATAR_MODEL" default:"gpt-image-2.6-flare" doc:"The OpenAI model that draws avatars."`
}

// Accounts is who may sign up and sign in.
type Accounts struct {
	RegistrationEnabled     bool     `env:"REGISTRATION_ENABLED" default:"false" doc:"Lets anyone make an account, and so run code on this server."`
	RegistrationDomains     []string `env:"REGISTRATION_ALLOWED_EMAIL_DOMAINS" doc:"Restricts registration to these domains."`
	GitHubClientID          string   `env:"GITHUB_OAUTH_CLIENT_ID" doc:"With its secret, turns on sign-in with GitHub."`
	GitHubClientSecret      string   `env:"GITHUB_OAUTH_CLIENT_SECRET" doc:"The secret of that OAuth app."`
	GitHubURL               string   `env:"GITHUB_URL" default:"https://github.com" kind:"url" doc:"GitHub's site, for GitHub Enterprise Server."`
	GitHubAPIURL            string   `env:"GITHUB_API_URL" default:"https://api.github.com" kind:"url" doc:"GitHub's API."`
	FeatureFlags            []string `env:"FEATURE_FLAGS_ON" doc:"A comma list. team_comms gives teammates email and phone."`
	TeamContactCeiling      int      `env:"TEAM_CONTACT_CEILING" default:"10" doc:"How many teammates of one account may have an inbox and a number."`
	AgentMailAPIKey         string   `env:"AGENTMAIL_API_KEY" doc:"For teammates' inboxes."`
	AgentMailBaseURL        string   `env:"AGENTMAIL_BASE_URL" kind:"url" default:"https://api.agentmail.to" doc:"AgentMail's API."`
	AgentMailDomain         string   `env:"AGENTMAIL_DOMAIN" doc:"The domain of teammates' addresses; by default, AgentMail's."`
	AgentPhoneAPIKey        string   `env:"AGENTPHONE_API_KEY" doc:"For teammates' numbers."`
	AgentPhoneBaseURL       string   `env:"AGENTPHONE_BASE_URL" kind:"url" default:"https://api.agentphone.ai" doc:"AgentPhone's API."`
	AgentPhoneWebhookSecret string   `env:"AGENTPHONE_WEBHOOK_SECRET" doc:"Verifies the texts that AgentPhone posts to /api/webhooks/agentphone."`
	OAuthClients            string   `env:"OAUTH_CLIENTS" doc:"Apps that may ask users for a key: a JSON list of objects with id, name and redirect_uris."`
}

// Mail is how mail is sent. With neither a host nor a key, none is.
type Mail struct {
	EmailFrom     string `env:"EMAIL_FROM" doc:"The sender. Required when mail is on."`
	SMTPHost      string `env:"SMTP_HOST" doc:"Sends mail through this SMTP server."`
	SMTPPort      int    `env:"SMTP_PORT" default:"587" doc:"Its port. 465 uses TLS from the first byte."`
	SMTPTLS       string `env:"SMTP_TLS" default:"always" oneof:"always,if_available,never" doc:"When to use STARTTLS."`
	SMTPUsername  string `env:"SMTP_USERNAME" doc:"Its user name."`
	SMTPPassword  string `env:"SMTP_PASSWORD" doc:"Its password."`
	ResendAPIKey  string `env:"RESEND_API_KEY" doc:"Sends mail through Resend instead."`
	ResendBaseURL string `env:"RESEND_BASE_URL" default:"https://api.resend.com" kind:"url" doc:"Resend's API."`
}

// Webhooks is where tenants may have events sent.
type Webhooks struct {
	WebhooksEnabled     bool           `env:"WEBHOOKS_ENABLED" default:"true" doc:"Lets accounts register webhook endpoints."`
	WebhookAllowHTTP    bool           `env:"WEBHOOK_ALLOW_HTTP" default:"false" doc:"Allows endpoints without TLS."`
	WebhookAllowPrivate []netip.Prefix `env:"WEBHOOK_ALLOW_PRIVATE" doc:"CIDRs of loopback or private addresses that endpoints may have."`
}

// Credits is what tenants pay.
type Credits struct {
	CreditsEnabled      bool          `env:"CREDITS_ENABLED" default:"false" doc:"Charges accounts for the time that turns run."`
	CreditOpeningCents  int           `env:"CREDIT_OPENING_CENTS" default:"500" doc:"The grant to a newly verified account."`
	CreditOpeningLife   time.Duration `env:"CREDIT_OPENING_DAYS" default:"14" unit:"24h" doc:"How long that grant lasts. 0 is for ever."`
	CreditTurnHourCents int           `env:"CREDIT_TURN_HOUR_CENTS" default:"25" doc:"The price of an hour of turns."`
	CreditPacksCents    []int         `env:"CREDIT_PACKS_CENTS" default:"1000,2500,10000" doc:"The amounts that can be bought."`
	SandboxReserveCents int           `env:"SANDBOX_RESERVE_CENTS" default:"200" doc:"The balance that earns one more awake sandbox."`
	StripeSecretKey     string        `env:"STRIPE_SECRET_KEY" doc:"Turns on Stripe Checkout."`
	StripeWebhookSecret string        `env:"STRIPE_WEBHOOK_SECRET" doc:"Verifies Stripe's events. Required with the key."`
	StripeBaseURL       string        `env:"STRIPE_BASE_URL" default:"https://api.stripe.com" kind:"url" doc:"Stripe's API."`
}

// Support is where problem reports are forwarded.
type Support struct {
	SupportEmail       string `env:"SUPPORT_EMAIL" doc:"Mails each report here."`
	SupportGitHubRepo  string `env:"SUPPORT_GITHUB_REPO" doc:"Opens an issue for each report in this owner/repo."`
	SupportGitHubToken string `env:"SUPPORT_GITHUB_TOKEN" doc:"A token that may write issues there."`
}

// Retention is how long records are kept. Zero keeps them for ever.
type Retention struct {
	AuditRetention       time.Duration `env:"AUDIT_RETENTION_DAYS" default:"365" unit:"24h" doc:"How long the audit trail is kept. 0 is for ever."`
	LogRetention         time.Duration `env:"LOG_RETENTION_DAYS" default:"0" unit:"24h" doc:"How long conversations' events are kept; prompts and replies stay. 0 is for ever."`
	UnverifiedPruneAfter time.Duration `env:"UNVERIFIED_PRUNE_AFTER_DAYS" default:"30" unit:"24h" doc:"Deletes accounts that are still unverified after this long. 0 is off."`
	SecretExpiryNotice   time.Duration `env:"SECRET_EXPIRY_NOTICE_DAYS" default:"7" unit:"24h" doc:"Mails the owner this long before a vault secret expires. 0 is off."`
}
