package config

import (
	"errors"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/mcpgateway/mcp-gateway/internal/tree"
)

// MinSecretLength is the shortest secret accepted, and the shortest key that gives no warning.
const MinSecretLength = 16

// The range of max_name_length.
const (
	MinNameLength = 24
	MaxNameLength = 128
)

// anchorPrefix starts a top-level key that only holds YAML anchors, as in Docker Compose.
const anchorPrefix = "x-"

// replicaDrainDelay lets the other replicas learn that one is leaving.
const replicaDrainDelay = 2 * time.Second

// Default returns the configuration of a program that has no file: no servers, and open access.
func Default() *Config {
	return &Config{
		Listen:        "127.0.0.1:8080",
		MaxBody:       16 << 20,
		MaxResult:     64 << 20,
		MaxNameLength: 64,
		Log:           Log{Level: "info", Format: "text"},
		LabelLife:     defaultLabelLife,
		Approvals:     Approvals{Wait: defaultApprovalWait, Expiry: defaultApprovalExpiry},
		Admin:         Admin{Access: AccessNone},
		History:       History{Retention: defaultRetention, MaxSize: defaultHistorySize},
	}
}

// fields are read in order: servers before the patterns that name them, and tenants before auth and admin.
func (c *Config) fields() []field {
	servers := serverMap()
	return slices.Concat([]field{
		{"env_file", visible,
			"A file of NAME=value lines for the ${NAME} references in this file. The environment wins over it. " +
				"Child processes do not inherit it.",
			binding{schema: textSchema, read: readVariables}},
		{"name", visible, "What the gateway calls itself to clients. Default: mcp-gateway.",
			into(&c.Name, nonEmptyText)},
		{"description", visible, "What the gateway is for, as clients show it.",
			into(&c.Description, nonEmptyText)},
		{"instructions", visible,
			"What a model is told first, before the servers' own instructions. A single server's endpoint leaves " +
				"it out.",
			into(&c.Instructions, nonEmptyText)},
		{"listen", visible | restartOnly,
			"The host:port to serve HTTP on. Port 0 picks a free one. --listen overrides it. Default: " +
				"127.0.0.1:8080.",
			into(&c.Listen, checked(checkListen))},
		{"public_url", visible, "The URL that clients use, when it is not the listen address. Needs tenants.",
			into(&c.PublicURL, optional(parsed(textSchema, parsePublicURL)))},
		{"allowed_hosts", visible,
			"Names accepted in the Host header beside loopback and public_url's, such as *.example.com.",
			into(&c.AllowedHosts, listOf(parsed(textSchema, parseAllowedHost)))},
		{"data_dir", visible | restartOnly,
			"The folder for what must outlive the process. Default: the user's state directory.",
			into(&c.DataDir, optional(filePath))},
		{"secret", hidden | restartOnly,
			"Encrypts stored keys, accounts and the state that clients hold. It has at least 16 characters. " +
				"Default: one generated and kept in data_dir.",
			into(&c.Secret, checked(checkSecret))},
		{"max_body", updatable | visible, "The largest message accepted from a client. Default: 16MiB.",
			into(&c.MaxBody, byteSize)},
		{"max_result", updatable | visible, "The largest message accepted from a server. Default: 64MiB.",
			into(&c.MaxResult, byteSize)},
		{"max_name_length", updatable | visible, "The longest tool or prompt name in the merged catalog. Default: 64.",
			into(&c.MaxNameLength, integer(MinNameLength, MaxNameLength))},
		{"log", parent, "The gateway's own log.",
			section(&c.Log)},
		{"mcpServers", remoteUpdatable | urlVisible, "The MCP servers to merge, by name.",
			intoNamed(&c.Servers, servers, func(s *Server) (string, []field) {
				return s.Name, (&serverEntry{Server: *s}).fields()
			})},
		{"servers", parent, "VS Code's name for mcpServers.",
			into(&c.Servers, servers).neverWritten()},
		{"agents", parent, "Named selections of tools, each served at /agents/NAME/mcp.",
			intoNamed(&c.Agents, agentMap(), func(a *Agent) (string, []field) { return a.Name, a.fields() })},
		{"tenants", parent, "Groups of callers, by name. Without this key access is open, on a loopback address only.",
			intoNamed(&c.Tenants, tenantMap(), func(t *Tenant) (string, []field) { return t.Name, t.fields() })},
		ignored("$schema", "The JSON Schema that an editor checks this file against."),
	}, c.Code.fields(), c.accessFields(), c.labelFields(), c.operationFields(), clientRootFields())
}

func (c *Config) accessFields() []field {
	tls := &tlsEntry{TLS: &c.TLS}
	return []field{
		{"tls", parent, "Makes the listener serve HTTPS.",
			section(tls, tls.check)},
		{"cors", visible,
			`The origin whose pages may call, or a list: https://app.example.com, "*.example.com" or "*".`,
			into(&c.CORS, oneOrList(parsed(textSchema, parseOrigin)))},
		{"trusted_proxies", visible, "The addresses or CIDR ranges of proxies whose X-Forwarded headers are believed.",
			into(&c.TrustedProxies, oneOrList(quoted(textSchema, parseNetwork)))},
		{"auth", parent, "Identities beyond the tenants' own keys and users. Needs tenants.",
			section(&c.Auth, c.Auth.check)},
		{"deny", updatable | visible, "Patterns that nobody may use, with or without tenants.",
			into(&c.Deny, denyList)},
		{"sandbox", parent, "VS Code's rules for what no confined server may reach.",
			section(&c.SandboxDenials)},
		{"hooks", parent, "Scripts and services that pass, change or refuse calls.",
			into(&c.Hooks, hookList)},
		{"approvals", parent, "The calls that wait for a person.",
			section(&c.Approvals)},
		{"admin", parent, "The admin endpoints.",
			binding{schema: objectSchema(c.Admin.fields()), target: &c.Admin, read: c.Admin.readSection}},
	}
}

func (c *Config) operationFields() []field {
	return []field{
		{"old_secrets", hidden | restartOnly,
			"Earlier values of secret, which still decrypt what they encrypted.",
			into(&c.OldSecrets, oneOrList(checked(checkSecret)))},
		{"audit", parent, "The audit log.",
			section(&c.Audit)},
		{"history", parent,
			"The searchable history of audit lines. It is kept whenever audit.file, admin.access or history.url " +
				"is set.",
			section(&c.History)},
		{"metrics", parent | restartOnly, "Prometheus metrics.",
			section(&c.Metrics)},
		{"webhooks", parent, "URLs that are told of events.",
			into(&c.Webhooks, webhookList)},
		{"redis", urlVisible | restartOnly,
			"The store that makes replicas one gateway: a URL, or a mapping. Needs secret. Default: the embedded store.",
			into(&c.Redis, redisKind())},
		{"cluster", parent | restartOnly, "How replicas reach each other. Applies with redis.",
			section(&c.Cluster)},
		{"drain_delay", visible,
			"How long calls are still taken after /readyz has begun to fail at shutdown. Default: 0s, or 2s with redis.",
			into(&c.DrainDelay, quoted(schema{"type": "string"}, parseDelay)).writtenAs(c.writeDrainDelay)},
	}
}

func (c *Config) writeDrainDelay() *tree.Node {
	if c.DrainDelay == 0 && !c.completion.noDrainDefault {
		return nil
	}
	return tree.Text(c.DrainDelay.String())
}

func (l *Log) fields() []field {
	return []field{
		{"level", visible, "The least severe level that is logged. Default: info.",
			into(&l.Level, oneOf("debug", "info", "warn", "error"))},
		{"format", visible | restartOnly, "The form of each line. Default: text.",
			into(&l.Format, oneOf("text", "json"))},
	}
}

func readConfig(v value) *Config {
	if !v.expect(tree.Mapping) {
		return nil
	}
	c := Default()
	fields := c.fields()
	for _, member := range unknownKeys(v, fields) {
		if !strings.HasPrefix(member.Key, anchorPrefix) && !v.r.client.isStateKey(member.Key, fields) {
			reportUnknown(v, member, fields)
		}
	}
	readKnown(v, fields)
	if other, ok := v.get("servers"); ok && v.Child("mcpServers") != nil {
		other.errorf(`repeats "mcpServers"; put every server under one of them`)
	}
	if v.Child("admin") == nil {
		c.Admin.readSection(v.member(&tree.Node{Key: "admin"}))
	}
	if v.Child("drain_delay") == nil && c.Redis.URL != "" {
		c.DrainDelay = replicaDrainDelay
	}
	v.r.hasDrainDelay = v.Child("drain_delay") != nil || c.Redis.URL != ""
	c.overrideListen(v.r)
	c.check(v)
	return c
}

// check looks at what spans several top-level keys.
func (c *Config) check(v value) {
	if auth, ok := v.get("auth"); ok && v.Child("tenants") == nil {
		auth.errorf(`is set, but there are no tenants for a token to belong to; add "tenants", or remove it`)
	}
	c.checkOpenAccess(v)
	c.checkCode(v)
	c.checkLogin(v)
	c.checkCredentials(v)
	c.checkCORS(v)
	c.checkReplicas(v)
	c.warnUnreachable(v)
	if len(c.Servers) == 0 && len(v.r.errors) == 0 {
		v.warnf(`has no enabled servers; add one under "mcpServers"`)
	}
}

func (c *Config) overrideListen(r *reader) {
	if r.opts.Listen == "" {
		return
	}
	if err := checkListen(r.opts.Listen); err != nil {
		r.errorf(0, "--listen %v", err)
		return
	}
	c.Listen = r.opts.Listen
}

// checkOpenAccess refuses to serve other machines without credentials.
func (c *Config) checkOpenAccess(v value) {
	if v.r.opts.NoListener || v.Child("tenants") != nil {
		return
	}
	const risk = `but there are no tenants, so anyone could call every tool; add "tenants" with a key, or `
	if public, ok := v.get("public_url"); ok && c.PublicURL != "" {
		public.errorf("is set, " + risk + "remove it")
	}
	if onLoopback(c.Listen) {
		return
	}
	const exposed = "is not a loopback address, " + risk + "listen on 127.0.0.1"
	if listen, ok := v.get("listen"); ok && c.Listen != v.r.opts.Listen {
		listen.errorf(exposed)
	} else {
		v.r.errorf(0, "--listen "+exposed)
	}
}

func checkSecret(secret string) error {
	if utf8.RuneCountInString(secret) < MinSecretLength {
		return errors.New("is shorter than 16 characters; make one with: openssl rand -hex 32")
	}
	return nil
}
