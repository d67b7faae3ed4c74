package config

import (
	"crypto/sha256"
	"net/netip"
	"regexp"
	"testing"
	"time"
)

const (
	fileToken    = "hush-from-a-file-0123456789abcdef"
	passwordHash = "$2y$10$abcdefghijklmnopqrstuuABCDEFGHIJKLMNOPQRSTUVWXYZ01234"
)

func TestEveryControlKeyIsRead(t *testing.T) {
	cfg, warnings, err := Load("testdata/control.yaml", testOptions)
	if err != nil {
		t.Fatal(err)
	}
	checkProblems(t, warnings)
	checkEqual(t, cfg.Files, []string{cfg.Path, testdata(t, "token.txt")})
	checkEqual(t, cfg.CORS, []string{"https://app.example.com"})
	checkEqual(t, cfg.TrustedProxies, []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("::1/128")})
	checkEqual(t, cfg.Deny, []string{"*__drop_*"})
	checkEqual(t, cfg.Approvals, Approvals{2 * time.Second, 30 * time.Minute})
	checkEqual(t, cfg.Admin, Admin{Access: AccessRead, KeySHA256: sha256.Sum256([]byte("hush-secret-0123456789"))})
	checkEqual(t, cfg.Audit, Audit{testdata(t, "audit.jsonl"), true})
	checkEqual(t, cfg.Metrics, Metrics{"127.0.0.1:9090"})
	checkEqual(t, cfg.Webhooks, []Webhook{
		{URL: "https://hooks.example.com/a", Events: []string{"server.added", "server.removed", "approval.requested", "approval.decided", "tool.changed", "agent.added", "agent.removed"}},
		{"https://hooks.example.com/b", map[string]string{"X-Team": "ops"}, "hush-token", []string{"error"}, ""},
	})
	checkEqual(t, cfg.Redis, Redis{URL: "rediss://redis.example.com:26379", Username: "gateway", Password: "hush-token", Master: "main", Prefix: "staging"})
	checkEqual(t, cfg.Cluster, Cluster{":7946", "10.0.0.5:7946"})

	docs := withDefaults(Server{
		Name: "docs", URL: "https://docs.example.com/mcp", RateLimit: Rate{50, time.Second}, MaxConcurrent: 4,
		ValidateArguments: true, Redact: []*regexp.Regexp{regexp.MustCompile(`\d{16}`)}, Cache: Cache{[]string{"search"}, time.Minute},
	})
	docs.Pin = PinOff
	checkEqual(t, cfg.Servers, []Server{docs})
	checkEqual(t, cfg.Auth, Auth{RequiredScopes: []string{"mcp"}, JWT: []Issuer{{
		Issuer: "https://login.example.com", Audience: []string{"https://mcp.example.com/mcp"}, JWKSURL: "https://login.example.com/keys",
		Algorithms: []string{"RS256", "EdDSA"}, TenantClaim: "org", GroupsClaim: "roles", ScopesClaim: "scp",
		Tenants: []string{"support"}, TenantValues: map[string]string{"0042": "support"},
	}, {Issuer: "batch", Audience: []string{"a", "b"}, Secret: fileToken, Tenants: []string{"jobs"}}}})

	search, edit := []string{"docs__search"}, []string{"docs__edit"}
	checkEqual(t, cfg.Tenants, []Tenant{{Name: "jobs", Allow: []string{"*"}, ReadOnly: true}, {
		Name: "support", Allow: []string{"docs__*"}, DailyQuota: 1000, MaxConcurrent: 8,
		Keys: []Key{{
			Name: "ci", SHA256: sha256.Sum256([]byte("hush-key-0123456789")),
			Expires: time.Date(2999, 1, 31, 0, 0, 0, 0, time.UTC),
			Grant:   Grant{Allow: []string{}, ReadOnly: true},
		}},
		Users:  []User{{"ada", passwordHash, Grant{Deny: edit}}},
		Groups: map[string]Group{"readers": {Grant: Grant{Allow: search}}},
		Scopes: map[string]Grant{"docs:read": {Allow: []string{"*"}, Deny: edit, ReadOnly: true}},
		Limits: []Limit{{search, true, Rate{5, time.Minute}, 50, 1}},
		Rules: []Rule{{
			Name: "own", Match: edit, When: `args.owner != "acme"`, Action: Approve, Message: "Not in the café.",
			Where: "testdata/control.yaml:74",
		}},
	}})
}

// issuer is a valid issuer with more keys.
func issuer(keys string) string {
	return jwt("issuer: 'https://a.example.com', audience: a, tenant_claim: org, " + keys)
}

func user(name string) string { return "{name: '" + name + "', password_hash: " + passwordHash + "}" }

const longSecret = "hush-0123456789-0123456789-0123456789"

func TestControlErrorsGiveCauseAndFix(t *testing.T) {
	const a = "{issuer: 'https://a.example.com', audience: a, tenants: [t]}"
	tests := []struct{ text, want string }{
		{"tls: {cert_file: testdata/token.txt}", "needs both"},
		{"tls: {cert_file: testdata/token.txt, key_file: testdata/token.txt}", "does not name a certificate and its key"},
		{"tls: {cert: a}", "the keys here are cert_file, key_file"},
		{"cors: app.example.com", "is not an origin"},
		{"cors: ['https://a.example.com/hush']", "is not an origin"},
		{"cors: 'https://u:hush@a.example.com'", "is not an origin"},
		{"trusted_proxies: [proxy]", "an address or a CIDR"},
		{"auth: {jwt: " + a + "}", "there are no tenants"},
		{tenant("") + "\nauth: {required_scopes: a b}", "is not one scope"},
		{tenant("") + "\nauth: {jwt: [" + a + ", " + a + "]}", `repeats an earlier "issuer"`},
		{tenant("") + "\nauth: {jwt: [" + a + ", {issuer: 'https://b.example.com', audience: a, tenant_claim: o}]}", "with several issuers"},
		{jwt("issuer: a"), `"jwt" in "auth" has no "audience"`},
		{jwt("issuer: a, audience: []"), "is empty"},
		{jwt("issuer: a, audiense: a"), `did you mean "audience"?`},
		{jwt("issuer: 'https://a.example.com', audience: a"), `has no "tenant_claim"`},
		{jwt("issuer: 'http://a.example.com', audience: a, tenants: t"), "keys cannot be found from it"},
		{issuer("jwks_url: 'http://a.example.com/hush'"), "not an https or loopback URL"},
		{issuer("jwks_url: 'http://LOCALHOST/keys'"), "not an https or loopback URL"}, // it would go to a proxy
		{issuer("jwks_url: 'https://a.example.com', secret: " + longSecret), "several sources of keys"},
		{issuer("secret: '${EMPTY}'"), "is empty"},
		{issuer("secret: '-----BEGIN hush'"), "is PEM text"},
		{issuer("secret: hush"), "shorter than 32 bytes"},
		{issuer("public_key: hush"), "holds no RSA"},
		{issuer("public_key_file: testdata/token.txt"), "names a file that holds no RSA"},
		{issuer("algorithms: [none]"), "tokens must be signed"},
		{issuer("algorithms: [HS256]"), "does not suit"},
		{issuer("algorithms: [RS256], secret: " + longSecret), "choose from HS256"},
		{issuer("tenants: []"), "is empty"},
		{issuer("tenants: [tt]"), `not a tenant; did you mean "t"?`},
		{issuer("tenant_values: {x: other}"), "not a tenant"},
		{"tenants: {t: {allow: []}, u: {allow: []}}\nauth: {jwt: {issuer: i, secret: " + longSecret + ", audience: a, tenant_claim: o, tenants: t, tenant_values: {x: u}}}", "not in the issuer's"},
		{"admin: {access: read}", "has access read but no key"},
		{"admin: {access: read, key: '${EMPTY}'}", "but no key"},
		{keys("{key: '${KEY}'}") + "\nadmin: {key: '${KEY}'}", `same key as the one on line 1 in tenant "t"`},
		{"audit: {file: stdout}", "cannot be standard output"},
		{"metrics: {listen: 9090}", "not a host and a port"},
		{"webhooks: [{secret: hush}]", `has no "url"`},
		{"webhooks: [{url: 'https://a.example.com', events: [call]}]", "use one of server.added"},
		{"redis: redis://:hush@r", `needs a "secret"`},
		{"redis: hush@r:6379", "not a redis or rediss URL"},
		{"redis: {url: 'redis://r', master: m, cluster: true}", "has both"},
		{"redis: {url: 'redis://r', prefix: '{a}'}", "not a valid prefix"},
		{"cluster: {advertise: '0.0.0.0:1'}", "that others can dial"},
		{local("redact: ['hush(']"), "missing closing )"},
		{local("redact: ['hush|']"), "matches the empty string"},
		{local(`redact: ['\b(\d{0,3})+']`), "matches the empty string"},
		{local("cache: {ttl: 1s}"), `has no "tools"`},
		{local("pin: true"), "use one of off, report, enforce"},
		{tenant("users: [{name: a, password: hush}]"), `did you mean "password_hash"?`},
		{tenant("users: [{name: a, password_hash: hush}]"), "not a bcrypt hash"},
		{tenant("users: [" + user("a:hush") + "]"), "holds a colon"},
		{tenant("users: [" + user("a") + "], keys: [{name: a, key: hush}]"), "has the name of a key"},
		{"tenants:\n a: {allow: [], users: [" + user("a") + "]}\n b: {allow: [], users: [" + user("a") + "]}", "the user on line 2"},
		{tenant("groups: {g: {deny: [a]}}"), `group "g" in tenant "t" has no "allow"`},
		{tenant("scopes: {s: }"), `has no "allow"`},
		{tenant("limits: [{match: a}]"), "limits nothing"},
		{tenant("daily_quota: 0"), "from 1 to"},
		{tenant("rules: [{match: a}]"), `has no "action"`},
		{tenant("rules: [{match: [], action: deny}]"), "is empty"},
		{tenant("rules: [{match: a, action: deny, when: '${EMPTY}'}]"), "is empty"},
		{keys("{key: hush, allow: }"), "write [] to allow nothing"},
		{keys("{key: hush, expires: 01/02/2030}"), "use a date such as"},
		{keys("{key: hush, expires: 2030-01-02T10:00:00}"), "with its zone"},
		{"secret: ${file:gone}", "a file that cannot be read"},
	}
	for _, tt := range tests {
		t.Run(tt.want, func(t *testing.T) {
			_, _, err := Parse("g", []byte(tt.text), testOptions)
			checkProblems(t, problemsOf(err), tt.want)
		})
	}
}

func TestControlWarnings(t *testing.T) {
	const redis = "secret: ${SECRET}\nredis: redis://r\n"
	for text, want := range map[string][]string{
		issuer("jwks_url: 'http://[::1]:1/keys'"):                nil,
		"cors: ['*.example.com', 'http://*.example.com:81']":     nil,
		tenant("users: [" + user("a") + "]"):                     nil,
		keys("{key: '${KEY}', expires: 2001-01-01}"):             {"is in the past"},
		keys("{key: '${KEY}'}") + "\nauth: {required_scopes: a}": {"there is no issuer"},
		"cors: '*'": {"only pages on this machine"},
		redis + "cluster: {advertise: '127.0.0.1:1'}":                       nil,
		redis + "cluster: {listen: '10.0.0.5:1', advertise: '127.0.0.1:1'}": {"no replica can reach it"},
	} {
		t.Run(text, func(t *testing.T) {
			_, warnings, err := Parse("g", []byte(local("")+"\n"+text), testOptions)
			if err != nil {
				t.Fatal(err)
			}
			checkProblems(t, warnings, want...)
		})
	}
}

func TestRedisMayBeAURLOrEmpty(t *testing.T) {
	for text, want := range map[string]Redis{
		"": {}, "{}": {}, "${UNSET:-}": {}, "{url: '${EMPTY}', prefix: a}": {},
		"redis://r/0":                         {URL: "redis://r/0", Prefix: "mcp-gateway"},
		"{url: 'redis://r/0', cluster: true}": {URL: "redis://r/0", Cluster: true, Prefix: "mcp-gateway"},
	} {
		checkEqual(t, mustParse(t, "g.yaml", "secret: ${SECRET}\nredis: "+text).Redis, want)
	}
}

func TestVariableOverridesAdminAccess(t *testing.T) {
	tests := []struct {
		variable, text string
		want           Access
		wantError      string
	}{
		{variable: "write", text: "admin: {access: read, key: hush}", want: AccessWrite},
		{variable: "none", text: "admin: {access: read}", want: AccessNone},
		{variable: "", text: "admin: {access: read, key: hush}", want: AccessRead},
		{variable: "read", text: "log:", wantError: "GATEWAY_ADMIN_ACCESS is read, but there is no admin key"},
		{variable: "hush", text: "log:", wantError: "is not a level of access"},
	}
	for _, tt := range tests {
		cfg, _, err := Parse("g", []byte(tt.text), Options{LookupEnv: func(string) (string, bool) { return tt.variable, true }})
		switch {
		case tt.wantError != "":
			checkProblems(t, problemsOf(err), tt.wantError)
		case err != nil:
			t.Fatal(err)
		default:
			checkEqual(t, cfg.Admin.Access, tt.want)
		}
	}
}
