package endpoint

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"fountain/client"
	"fountain/internal/runtimes"
)

// Vendor is a maker of models, as agents call it.
type Vendor struct {
	// Provider prefixes its models' ids.
	Provider, Host string
	// version starts every path of its API.
	version              string
	keyHeader, keyPrefix string
	protocols            []string
}

// Vendors lists them all.
var Vendors = []*Vendor{
	{runtimes.Anthropic, "api.anthropic.com", "/v1", "X-Api-Key", "", []string{client.ProtocolAnthropic}},
	{runtimes.OpenAI, "api.openai.com", "/v1", "Authorization", "Bearer ", []string{client.ProtocolOpenAIResponses, client.ProtocolOpenAIChat}},
	{runtimes.Google, "generativelanguage.googleapis.com", "/v1beta", "X-Goog-Api-Key", "", []string{client.ProtocolGemini}},
}

// KeyHeaders are the headers in which any vendor takes a credential.
var KeyHeaders = []string{"Authorization", "X-Api-Key", "X-Goog-Api-Key"}

// VendorOf returns the vendor whose API a protocol is, or nil.
func VendorOf(protocol string) *Vendor {
	for _, vendor := range Vendors {
		if slices.Contains(vendor.protocols, protocol) {
			return vendor
		}
	}
	return nil
}

// VendorOfModel returns the vendor that a model's prefix names, or nil.
func VendorOfModel(model string) *Vendor {
	provider, _ := runtimes.SplitModel(model)
	for _, vendor := range Vendors {
		if vendor.Provider == provider {
			return vendor
		}
	}
	return nil
}

// Target returns the vendor's own API or, if baseURL is not empty, the operator's stand-in for it.
func (v *Vendor) Target(baseURL string) Target {
	return Target{Protocol: v.protocols[0], BaseURL: cmp.Or(baseURL, "https://"+v.Host)}
}

// ForCredential returns where one of an account's inference credentials is used, and how it
// is presented. baseURLs holds the operator's stand-ins, by model provider.
func ForCredential(provider, value string, baseURLs map[string]string) Target {
	protocol := map[string]string{client.OpenAIAPIKey: client.ProtocolOpenAIResponses, client.GeminiAPIKey: client.ProtocolGemini}[provider]
	vendor := VendorOf(cmp.Or(protocol, client.ProtocolAnthropic))
	target := vendor.Target(baseURLs[vendor.Provider])
	if provider == client.ClaudeCodeOAuthToken {
		target.Headers = map[string]string{"Authorization": "Bearer " + value, "Anthropic-Beta": "oauth-2025-04-20"}
	} else {
		target.APIKey = value
	}
	return target
}

// Target is a server that speaks a vendor's API, with what it takes to be let in.
type Target struct {
	Protocol, BaseURL string
	APIKey            string
	Headers           map[string]string
}

// URL returns the address of a route such as "/models". The base URL may have the API's
// version or not, except that an OpenAI base with a path is complete, as in OpenAI's SDKs.
func (t Target) URL(route string) string {
	vendor, base := VendorOf(t.Protocol), strings.TrimRight(t.BaseURL, "/")
	if parsed, err := url.Parse(base); err == nil && parsed.Path != "" && vendor.Provider == runtimes.OpenAI {
		return base + route
	}
	return strings.TrimSuffix(base, vendor.version) + vendor.version + route
}

// Route returns the route of a path at the vendor's own host, or false if that is outside its API.
func (t Target) Route(vendorPath string) (string, bool) {
	route, ok := strings.CutPrefix(vendorPath, VendorOf(t.Protocol).version+"/")
	return "/" + route, ok
}

// Introduce adds the headers of a request that the server itself makes.
func (t Target) Introduce(header http.Header) {
	if t.Protocol == client.ProtocolAnthropic {
		header.Set("Anthropic-Version", "2023-06-01")
	}
	t.Authorize(header)
}

// Authorize replaces any credential in header with the target's own.
func (t Target) Authorize(header http.Header) {
	for _, name := range KeyHeaders {
		header.Del(name)
	}
	if vendor := VendorOf(t.Protocol); t.APIKey != "" {
		header.Set(vendor.keyHeader, vendor.keyPrefix+t.APIKey)
	}
	for name, value := range t.Headers {
		header.Set(name, value)
	}
}
