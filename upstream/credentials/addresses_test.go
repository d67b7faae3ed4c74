package credentials

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/internal/seal"
	"github.com/mcpgateway/mcp-gateway/internal/store"
	"github.com/mcpgateway/mcp-gateway/internal/testkit/check"
	"github.com/mcpgateway/mcp-gateway/upstream"
)

func newTestVault(t *testing.T) *Vault {
	state := store.NewEmbedded(t.TempDir())
	t.Cleanup(func() { state.Close() })
	return NewVault(state, func() (*seal.Sealer, error) { return seal.New([]byte("secret")) })
}

// commandOn returns a server for a command line, which may start with variables as in a shell.
func commandOn(vault *Vault, commandLine string, hosts ...string) *Server {
	words, env := strings.Fields(commandLine), map[string]string{}
	for ; strings.Contains(words[0], "="); words = words[1:] {
		name, value, _ := strings.Cut(words[0], "=")
		env[name] = value
	}
	key := &config.UserKey{Delivery: config.Delivery{Env: "TOKEN", Hosts: hosts}}
	cfg := config.Server{Name: "up", Command: words[0], Args: words[1:], Env: env, Credentials: &config.Credentials{APIKey: key}}
	return newServer(cfg, upstream.Options{Logger: discard}, Host{Vault: vault})
}

func hasAccount(t *testing.T, s *Server) bool {
	t.Helper()
	a, err := s.account(t.Context(), "ann")
	check.OK(t, err)
	return a != nil
}

func TestAccountDoesNotFollowACommandToAnotherAddress(t *testing.T) {
	vault := newTestVault(t)
	for _, c := range []struct{ before, same, other string }{
		{"npx mcp-remote https://a", "npx mcp-remote@2 https://a --transport sse", "npx mcp-remote https://b"},
		{"npx r https://a/one", "npx r https://a/one --debug", "npx r https://a/two"},
		{"npx r --url=https://a", "npx r --url https://a", "npx r --url=http://a"},
		{"npx r pg://me:one@a/db", "npx r pg://me:two@a/db", "npx r pg://me:one@b/db"},
		{"npx r a.example", "npx r A.example /srv/notes.json", "npx r b.example"},
		{"npx r a:5432", "npx r a:5432 5", "npx r a:5433"},
		{"npx r 10.0.0.1", "npx r 10.0.0.1 1.4.2", "npx r 10.0.0.2"},
		{"npx r [fd00::1]:80", "npx r -v [fd00::1]:80", "npx r [fd00::2]:80"},
		{"npx r --host a", "npx r --host=a --log debug", "npx r --host b"},
		{`npx r {"to":["https://a"],"n":1}`, `npx r {"to":["https://a"],"n":2}`, `npx r {"to":["https://b"],"n":1}`},
		{"ssh me@a.example serve", "ssh me@a.example serve -v", "ssh me@b.example serve"},
		{"docker run -e API=https://a:1 r:1", "docker run -e API=https://a:1 r:2", "docker run -e API=https://a:2 r:1"},
		{"uvx git+https://a/r@v1", "uvx git+https://a/r@v2", "uvx git+https://a/r@v1 https://b"},
		{"uvx mcp-server==1.0", "uvx mcp-server==1.1", "uvx mcp-server==1.0 --server=b"},
		{"uvx --from=a-proxy==1.0 r", "uvx --from=a-proxy==1.1 r", "uvx --from=a-proxy==1.0 r --proxy b"},
		{"API=https://a npx r", "API=https://a LOG=debug npx r", "API=https://b npx r"},
		{"API=https://a npx r", "API=https://a NO_PROXY=c.example npx r", "APO=https://a npx r"},
		{"GITLAB=a.example npx r", "GITLAB=a.example NOTES=${callerDir}/notes.json npx r", "npx r"},
		{"PGHOST=a PGPASSWORD=one npx r", "PGHOST=a PGPASSWORD=two npx r", "PGHOST=b PGPASSWORD=one npx r"},
		{"DB=Server=a;Password=one npx r", "DB=Server=a;Password=two npx r", "DB=Server=b;Password=one npx r"},
		{"npx r", "SERVER_TOKEN=one npx r", "HTTPS_PROXY=http://b npx r"},
	} {
		check.OK(t, commandOn(vault, c.before).save(t.Context(), "ann", account{Token: "a-long-enough-key"}, ""))
		check.Equal(t, c.other+" has the account", hasAccount(t, commandOn(vault, c.other)), false)
		check.Equal(t, c.same+" has the account", hasAccount(t, commandOn(vault, c.same)), true)
	}
}

func TestAccountWithHostsOutlastsOtherAddresses(t *testing.T) {
	vault := newTestVault(t)
	s := commandOn(vault, "LOGS=https://a npx r", "api.example")
	check.OK(t, s.save(t.Context(), "ann", account{Token: "a-long-enough-key"}, ""))
	check.Equal(t, "it has the account", hasAccount(t, commandOn(vault, "LOGS=https://b npx r", "api.example")), true)
}

func TestAccountStoredWithoutAddressesOpensAndIsThenTied(t *testing.T) {
	vault := newTestVault(t)
	first := commandOn(vault, "npx mcp-remote https://a")
	earlier := map[string]any{"For": "key command npx\x00mcp-remote", "Token": "a-long-enough-key", "Kept": time.Now()}
	sealed := must(vault.seal(accounts, first.keyOf("ann"), earlier))
	check.OK(t, vault.store.Put(t.Context(), accounts, first.keyOf("ann"), sealed, accountLife))

	check.Equal(t, "it opens", hasAccount(t, first), true)
	check.Equal(t, "it opens for another host", hasAccount(t, commandOn(vault, "npx mcp-remote https://b")), false)
	check.Equal(t, "it opens again", hasAccount(t, first), true)
}

func TestLogSaysOnceThatAccountsAreLeftBehind(t *testing.T) {
	vault := newTestVault(t)
	var log strings.Builder
	moved := commandOn(vault, "npx r https://b")
	moved.log = slog.New(slog.NewTextHandler(&log, nil))
	hasAccount(t, moved)
	check.Equal(t, "the log with no account", log.String(), "")

	check.OK(t, commandOn(vault, "npx r https://a").save(t.Context(), "ann", account{Token: "a-long-enough-key"}, ""))
	hasAccount(t, moved)
	hasAccount(t, moved)
	check.Equal(t, "warnings", strings.Count(log.String(), "users must connect again"), 1)
}
