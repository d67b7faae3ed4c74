// Package config reads the gateway's configuration file: its types, defaults,
// validation and JSON Schema.
package config

import (
	"log/slog"
	"net/netip"
	"regexp"
	"time"
)

// Config is a whole configuration. Load, Parse and Complete return one with its defaults filled in.
type Config struct {
	// Name, Description and Instructions are what the gateway tells clients of itself. Each may be empty.
	Name, Description, Instructions string
	// Listen is the host:port to serve HTTP on.
	Listen string
	// PublicURL is the address that clients use, when it is not Listen. The gateway's paths, such as /mcp, follow it.
	PublicURL string
	// AllowedHosts are accepted in the Host header, beside loopback and PublicURL's host.
	AllowedHosts []string
	// DataDir holds what must outlive the process. Empty means the user's state directory.
	DataDir string
	// Secret seals the state that clients hold. Empty means one generated and kept in DataDir.
	Secret string
	// MaxBody bounds one message from a client, in bytes.
	MaxBody int
	// MaxResult bounds one message from a server, in bytes.
	MaxResult int
	// MaxNameLength bounds the tool and prompt names of the merged catalog.
	MaxNameLength int
	// DrainDelay is how long the gateway goes on taking calls after it has stopped being ready.
	DrainDelay time.Duration
	// Log says what is logged, and how.
	Log Log
	// Servers are the enabled upstreams, sorted by name.
	Servers []Server
	// Tenants are sorted by name. None means open access.
	Tenants []Tenant

	// Agents are sorted by name.
	Agents []Agent
	// Code is the code mode that applies when there are no tenants.
	Code Code
	// OldSecrets are earlier values of Secret. They still decrypt what was sealed with them.
	OldSecrets []string

	// Path is the absolute path of the file, or empty if there is none.
	Path string
	// Files are all that were read to make this configuration, Path included.
	Files []string
	// SecretFiles are those of Files that may hold a secret.
	SecretFiles []string
	// SandboxDenials apply to every confined server.
	SandboxDenials Denials
	// TLS makes the listener serve HTTPS.
	TLS TLS
	// CORS lists the origins whose pages may call: "https://app.example.com", "*.example.com" or "*".
	CORS []string
	// TrustedProxies may set X-Forwarded-For, X-Forwarded-Proto and X-Forwarded-Host.
	TrustedProxies []netip.Prefix
	Auth           Auth
	// Deny is added to every tenant's deny list, and holds with open access too.
	Deny []string
	// Labels has the patterns of each label. LabelLife is how long a caller keeps one.
	Labels    map[string][]string
	LabelLife time.Duration
	Hooks     []Hook
	Approvals Approvals
	Admin     Admin
	Audit     Audit
	History   History
	Metrics   Metrics
	Webhooks  []Webhook
	Redis     Redis
	Cluster   Cluster

	source     *source
	completion completion
}

// Log configures the gateway's own log.
type Log struct {
	// Level is debug, info, warn or error.
	Level string
	// Format is text or json.
	Format string
}

// Server is one upstream MCP server, reached by URL or started by Command.
type Server struct {
	Name string
	// Prefix goes before "__" in merged names. Empty leaves names and URIs untouched,
	// but Complete gives a new server without one its Name.
	Prefix string
	// Transport is empty when it is to be detected from the URL.
	Transport Transport

	URL     string
	Headers map[string]string
	// CAFile is a PEM file of authorities trusted beside the system's.
	CAFile string
	// ClientCert is presented to the origin of URL, and to no other. It may be empty.
	ClientCert TLS
	// Proxy is an http, https or socks5 URL, or NoProxy. Empty follows the environment.
	Proxy string

	Command string
	Args    []string
	Env     map[string]string
	EnvFile EnvFile
	// Dir is the child's working directory. Empty means the gateway's.
	Dir string
	// DirIsDefault reports that Dir is a client's project folder, which no "cwd" named.
	DirIsDefault bool
	// Sandbox is nil where the default applies: see Config.SandboxOf.
	Sandbox *Sandbox
	// StderrLevel is the level at which the child's standard error is logged.
	StderrLevel slog.Level
	// Roots are directories on this machine that a tenant's roots may lie in, beside those in Args.
	Roots []string

	// Timeout bounds a call's wait for its answer or its next progress report.
	Timeout time.Duration
	// MaxDuration bounds a call however much progress it reports.
	MaxDuration time.Duration
	// Isolation says who may share one session or process.
	Isolation Isolation
	// MaxSessions caps the sessions or processes kept for callers.
	MaxSessions int
	// IdleTimeout is how long an unused session or process is kept.
	IdleTimeout time.Duration
	// Tools holds overrides by the tool's original name.
	Tools map[string]ToolOverride

	// Credentials is nil for a server that needs only its Headers.
	Credentials *Credentials

	// These are for a server in the gateway's own process.
	Builtin   string
	Pack      Pack
	HTTPTools *HTTPTools
	// Scripts is a folder.
	Scripts string
	// Skills is a folder.
	Skills string
	// Prompts and Resources are the operator's own, by name.
	Prompts   map[string]Prompt
	Resources map[string]Resource
	// Attached is set by the gateway, to a module of Go functions.
	Attached any
	// NotStarted is set by the gateway, to the reason why it starts no server for this entry.
	NotStarted error

	// RateLimit and MaxConcurrent bound the calls of all tenants together. Zero is no limit.
	RateLimit     Rate
	MaxConcurrent int
	// Pin says what happens when the server changes its instructions, or a definition that it lists.
	Pin Pin
	// ValidateArguments checks a call against the tool's input schema.
	ValidateArguments bool
	// Redact matches the text that is masked in results.
	Redact []*regexp.Regexp
	// Cache keeps the results of some read-only tools, for each caller.
	Cache Cache
	// Secrets are the values in this server's URL, Headers, Args and Env that may be credentials.
	Secrets []string
	// Ordinary are the long Secrets that look like a path, a URL or words. A result that succeeded keeps them.
	Ordinary []string
}

// EnvFile says which of a server's Env come from a file.
type EnvFile struct {
	Path  string
	Names []string
}

// NoProxy is the Proxy of a server that connects directly whatever the environment says.
const NoProxy = "none"

// Transport names a way to reach a server.
type Transport string

// The transports.
const (
	TransportStdio Transport = "stdio"
	TransportHTTP  Transport = "http"
	TransportSSE   Transport = "sse"
	// TransportInProcess is that of a server in the gateway itself.
	TransportInProcess Transport = "in-process"
)

// Isolation says who may share one upstream session or process.
type Isolation string

// The isolation levels, from narrowest to widest.
const (
	IsolateSession Isolation = "session"
	IsolateCaller  Isolation = "caller"
	IsolateTenant  Isolation = "tenant"
	IsolateShared  Isolation = "shared"
)

// ToolOverride changes how one tool is listed. An empty field changes nothing.
type ToolOverride struct {
	// Name replaces the tool's own name; the server's prefix still goes before it.
	Name        string
	Description string
}

// Tenant is a group of callers under one policy.
type Tenant struct {
	Name      string
	Keys      []Key
	Allow     []string
	Deny      []string
	RateLimit Rate

	// Users sign in with HTTP Basic.
	Users []User
	// Groups and Scopes narrow what a token may use to the grants that it has. With none, they narrow nothing.
	Groups map[string]Group
	Scopes map[string]Grant
	// ReadOnly hides the tools that are not annotated as read-only.
	ReadOnly bool
	Rules    []Rule
	// DailyQuota and MaxConcurrent are for the whole tenant. Zero is no limit.
	DailyQuota    int
	MaxConcurrent int
	Limits        []Limit
	Code          Code
}

// Key is an API key. Only its hash is kept.
type Key struct {
	// Name is unique within the tenant.
	Name   string
	SHA256 [32]byte
	// Expires is zero for a key that never does.
	Expires time.Time
	Grant   Grant
	// Owner is the email or subject of the person whose key it is, if that is known.
	Owner string

	// The rest is not from the file.

	// MadeBy identifies the delegated admin who has seen the key, if one has.
	MadeBy string
	// Generation tells a key from the revoked keys that had its name. It is zero if there were none.
	Generation int64
}

// Rate allows Count events each Period, in bursts of up to Count. The zero Rate is no limit.
type Rate struct {
	Count  int
	Period time.Duration
}
