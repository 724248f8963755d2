package egress

import (
	"context"
	"encoding/pem"
	"maps"
	"os"
	"slices"
	"sync"

	"fountain/client"
	"fountain/internal/guest"
	"fountain/internal/runtimes"
	"fountain/internal/store/db"
)

// Kit is what a sandbox's processes need to use the gateway.
type Kit struct {
	// Env holds the secrets and the model credential, as placeholders where they are
	// brokered, and the variables that make programs trust the broker.
	Env          map[string]string
	Files        []guest.File
	BrokeredKeys []string
	// ChatCompletions is set when the agent's model endpoint speaks that API.
	ChatCompletions bool
}

const (
	authorityFile = "/etc/fountain/broker-ca.pem"
	bundleFile    = "/etc/fountain/ca-bundle.pem"
)

// bundleVariables each replace a program's list of trusted authorities.
var bundleVariables = []string{
	"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "PIP_CERT",
	"CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE", "DENO_CERT", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "NPM_CONFIG_CAFILE",
}

// Equip returns the kit for a process that would otherwise be given credential and secrets.
// The same rows give the same kit, so rotating a brokered secret restarts nothing.
func (g *Gateway) Equip(ctx context.Context, q *db.Queries, scope Scope, credential runtimes.Credential, secrets map[string]string) (Kit, error) {
	rules, err := g.loadRules(ctx, q, scope)
	if err != nil {
		return Kit{}, err
	}
	kit := Kit{Env: map[string]string{"NODE_EXTRA_CA_CERTS": authorityFile, "UV_NATIVE_TLS": "1"}}
	kit.ChatCompletions = rules.standIns[rules.model].Protocol == client.ProtocolOpenAIChat
	for _, name := range bundleVariables {
		kit.Env[name] = bundleFile
	}
	if g.guarded.Proxies("https", "example.com") {
		// A company's proxy may end TLS too. Elsewhere Node is spared reading the whole bundle.
		kit.Env["NODE_EXTRA_CA_CERTS"] = bundleFile
	}
	kit.Files = []guest.File{
		{Path: authorityFile, Data: g.authority.pem, Mode: 0o644},
		{Path: bundleFile, Data: slices.Concat(g.authority.pem, hostBundle()), Mode: 0o644},
	}

	values := map[string]string{}
	if credential.Variable != "" {
		values[credential.Variable] = credential.Value
	}
	maps.Copy(values, secrets)
	for _, key := range slices.Sorted(maps.Keys(values)) {
		kit.Env[key] = values[key]
		_, isModelKey := modelKeys[key]
		// A model key is brokered even if it was deleted since the caller read it.
		if isModelKey && g.options.Broker || slices.ContainsFunc(rules.grants, func(g grant) bool { return g.key == key }) {
			kit.Env[key] = Placeholder(key)
			kit.BrokeredKeys = append(kit.BrokeredKeys, key)
		}
	}
	return kit, nil
}

// hostBundle returns the authorities that the server trusts: SSL_CERT_FILE's, and the system's.
var hostBundle = sync.OnceValue(func() []byte {
	var bundle []byte
	extra := os.Getenv("SSL_CERT_FILE")
	for _, name := range []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"} {
		if data, err := os.ReadFile(name); err == nil {
			if bundle = certificatesIn(data); name == extra {
				return bundle
			}
			break
		}
	}
	data, _ := os.ReadFile(extra) // it may be unset
	return append(bundle, certificatesIn(data)...)
})

// certificatesIn leaves out any private key that shares a file with certificates.
func certificatesIn(data []byte) (certificates []byte) {
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			certificates = append(certificates, pem.EncodeToMemory(block)...)
		}
	}
	return certificates
}
