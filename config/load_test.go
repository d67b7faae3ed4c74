package config

import (
	"crypto/sha256"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

// hush is in every secret of these tests, and must be in no message.
const hush = "hush"

var testOptions = Options{LookupEnv: func(name string) (string, bool) {
	text, ok := map[string]string{
		"SECRET":            "hush-secret-0123456789",
		"TOKEN":             "hush-token",
		"KEY":               "hush-key-0123456789",
		"MCP_INPUT_API_KEY": "hush-answer",
		"EMPTY":             "",
		"LINE":              "hush-line-0123456789\n",
		"TRICKY":            "${TOKEN}\", x: [",
		"PORT":              "30",
	}[name]
	return text, ok
}}

func mustParse(t *testing.T, name, text string) *Config {
	t.Helper()
	cfg, _, err := Parse(name, []byte(text), testOptions)
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

// settingsOf leaves out how they were written.
func settingsOf(cfg *Config) Config {
	settings := *cfg
	settings.source = nil
	settings.completion = completion{}
	return settings
}

func testdata(t testing.TB, name string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func readTestFile(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func writeTestFile(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func checkEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("\n got %+v\nwant %+v", got, want)
	}
}

// checkProblems wants one problem for each of parts, holding it, and no secret in any.
func checkProblems(t *testing.T, got []Problem, parts ...string) {
	t.Helper()
	if len(got) != len(parts) {
		t.Fatalf("got %q, want %q", got, parts)
	}
	for i, p := range got {
		if text := p.String(); !strings.Contains(text, parts[i]) || strings.Contains(text, hush) {
			t.Errorf("got %s\nwant it to hold %s, and no secret", text, parts[i])
		}
	}
}

func problemsOf(err error) []Problem {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Problems
	}
	return nil
}

// withDefaults fills in what a file need not say.
func withDefaults(s Server) Server {
	s.Pin = PinReport
	s.Prefix, s.Isolation, s.IdleTimeout, s.MaxSessions = s.Name, IsolateCaller, 30*time.Minute, 1000
	if s.Timeout == 0 {
		s.Timeout = 5 * time.Minute
	}
	s.MaxDuration = 10 * s.Timeout
	if s.Command != "" {
		s.Transport, s.MaxSessions = TransportStdio, 64
	}
	return s
}

func TestEveryKeyIsRead(t *testing.T) {
	cfg, warnings, err := Load("testdata/gateway.yaml", testOptions)
	if err != nil {
		t.Fatal(err)
	}
	checkProblems(t, warnings)
	checkEqual(t, settingsOf(cfg), Config{
		Listen: "0.0.0.0:9000", PublicURL: "https://mcp.example.com",
		AllowedHosts: []string{"gateway.internal", "*.example.org"},
		DataDir:      testdata(t, "data"), Secret: "hush-secret-0123456789",
		MaxBody: 1 << 20, MaxResult: 2e6, MaxNameLength: 48, Log: Log{"debug", "json"},
		Path: testdata(t, "gateway.yaml"), Files: []string{testdata(t, "gateway.yaml"), testdata(t, "project/server.vars")},
		SecretFiles: []string{testdata(t, "project/server.vars")},
		Approvals:   Approvals{10 * time.Second, time.Hour}, Admin: Admin{Access: AccessNone}, LabelLife: time.Hour,
		History: History{Retention: 720 * time.Hour, MaxSize: 1 << 30},
		Servers: []Server{
			withDefaults(Server{Name: "docs", URL: "https://docs.example.com/mcp"}),
			{
				Name: "files", Prefix: "files", Transport: TransportStdio,
				Command: "files-server", Args: []string{"--port", "08080"},
				Env:     map[string]string{"DEBUG": "true", "PASSWORD": "pa$WORD"},
				EnvFile: EnvFile{testdata(t, "project/server.vars"), []string{"PASSWORD"}},
				Dir:     testdata(t, "project"), Roots: []string{testdata(t, "share")},
				Timeout: 5 * time.Minute, MaxDuration: 50 * time.Minute,
				Isolation: IsolateTenant, MaxSessions: 8, IdleTimeout: 10 * time.Minute, Pin: PinReport,
			},
			{
				Name: "tracker", Transport: TransportHTTP, URL: "https://tracker.example.com/mcp",
				Headers: map[string]string{"Authorization": "Bearer hush-token"}, Proxy: NoProxy,
				Timeout: 90 * time.Second, MaxDuration: time.Hour,
				Isolation: IsolateCaller, MaxSessions: 1000, IdleTimeout: 30 * time.Minute,
				Tools: map[string]ToolOverride{"search": {"find", "Find a ticket in the café."}},
				Pin:   PinReport, Secrets: []string{"Bearer hush-token", "hush-token"},
			},
		},
		Tenants: []Tenant{{
			Name: "support", Keys: []Key{{Name: "helpdesk", SHA256: sha256.Sum256([]byte("hush-key-0123456789"))}},
			Allow: []string{"docs__*", "files__*"}, Deny: []string{"*__delete_*"}, RateLimit: Rate{600, time.Minute},
		}},
	})
}

func TestDefaults(t *testing.T) {
	checkEqual(t, settingsOf(mustParse(t, "g.yaml", "mcpServers: {a: {command: run}}")), Config{
		Listen: "127.0.0.1:8080", MaxBody: 16 << 20, MaxResult: 64 << 20, MaxNameLength: 64, Log: Log{"info", "text"},
		Approvals: Approvals{10 * time.Second, time.Hour}, Admin: Admin{Access: AccessNone}, LabelLife: time.Hour,
		History: History{Retention: 720 * time.Hour, MaxSize: 1 << 30},
		Servers: []Server{withDefaults(Server{Name: "a", Command: "run"})},
	})
}

func TestSavedFormDoesNotMatter(t *testing.T) {
	utf16 := func(order unicode.Endianness) func(string) string {
		return func(text string) string {
			encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
			return encoded
		}
	}
	forms := map[string]func(string) string{
		"BOM":               func(text string) string { return "\ufeff" + text },
		"CRLF":              func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") },
		"no final line end": strings.TrimSpace,
		"UTF-16LE":          utf16(unicode.LittleEndian),
		"UTF-16BE":          utf16(unicode.BigEndian),
	}
	for _, path := range samples(t) {
		text := readTestFile(t, path)
		for name, save := range forms {
			t.Run(filepath.Base(path)+"/"+name, func(t *testing.T) {
				checkEqual(t, settingsOf(mustParse(t, path, save(text))), settingsOf(mustParse(t, path, text)))
			})
		}
	}
}

func samples(t testing.TB) []string {
	paths := []string{testdata(t, "gateway.yaml"), testdata(t, "control.yaml")}
	for _, c := range clientFiles(t) {
		paths = append(paths, testdata(t, c.file))
	}
	return paths
}

func TestSyntaxThatMeansTheSame(t *testing.T) {
	want := mustParse(t, "g.yaml", "mcpServers: {a: {command: run, timeout: 1s}}")
	tests := []struct{ name, file, text string }{
		{"JSON by content", "config", `{"mcpServers": {"a": {"command": "run", "timeout": "1s"}}}`},
		{"JSON escapes", "g.json", `{"mcpServers": {"\u0061": {"command": "r\u0075n", "timeout": "1s"}}} // end`},
		{"brackets in JSON text", "g.json", `{"$schema": "\"` + strings.Repeat("[", 99) + `", "servers": {"a": {"command": "run", "timeout": "1s"}}}`},
		{"YAML by content", "config", "mcpServers: {a: {command: run, timeout: 1 s}}"},
		{"document markers", "g.yaml", "---\nmcpServers: {a: {command: run, timeout: 1s}}\n---\n"},
		{"alias", "g.yaml", "x-a: &a {command: run, timeout: 1s}\nmcpServers: {a: *a}"},
		{"own key beats merge", "g.yaml", "x-a: &a {command: run, timeout: 9s}\nmcpServers: {a: {timeout: 1s, <<: *a}}"},
		{"first merge wins", "g.yaml", "x-a: &a {timeout: 1s}\nx-b: &b {command: run, timeout: 9s}\nmcpServers: {a: {<<: [*a, *b]}}"},
		{"empty collections", "g.yaml", "log:\nmcpServers: {a: {command: run, timeout: 1s, args: , env: {}, tools: ['*']}}"},
		{"switched off by variable", "g.yaml", "public_url: ${UNSET:-}\nmcpServers: {a: {command: run, timeout: 1s, cwd: '', envFile: '${EMPTY}'}}"},
		{"disabled server", "g.yaml", "mcpServers: {a: {command: run, timeout: 1s}, b: {disabled: '${UNSET:-yes}', prefix: a, command: '${UNSET}', envFile: gone, sandboxEnabled: true}}"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) { checkEqual(t, settingsOf(mustParse(t, tt.file, tt.text)), settingsOf(want)) })
	}
}

func TestScalarsKeepTheirText(t *testing.T) {
	want := []string{"08080", "1.10", "1e3", "true", "null", "~", "0x1F", "2024-01-02", ""}
	cfg := mustParse(t, "g.yaml", `mcpServers: {a: {command: run, args: [08080, 1.10, 1e3, true, null, ~, 0x1F, 2024-01-02, ""]}}`)
	checkEqual(t, cfg.Servers[0].Args, want)
	cfg = mustParse(t, "g.json", `{"servers": {"a": {"command": "run", "args": [1.10, 1e3, true], "env": {"Log:Level": 1}}}}`)
	checkEqual(t, cfg.Servers[0].Args, want[1:4])
	checkEqual(t, cfg.Servers[0].Env, map[string]string{"Log:Level": "1"})
}

func TestLoadNamesAnUnreadableFile(t *testing.T) {
	dir := t.TempDir()
	large := filepath.Join(dir, "large.yaml")
	writeTestFile(t, large, strings.Repeat("#", maxFileSize+1))
	for path, want := range map[string]string{
		filepath.Join(dir, "gone.yaml"): "gone.yaml: cannot read the file: ",
		dir:                             "cannot read the file: ",
		large:                           "larger than the limit of 8 MiB",
	} {
		_, _, err := Load(path, testOptions)
		checkProblems(t, problemsOf(err), want)
	}
}

func FuzzParse(f *testing.F) {
	for _, path := range samples(f) {
		f.Add(readTestFile(f, path), strings.HasSuffix(path, ".json"))
	}
	for _, tt := range invalidFiles {
		f.Add(tt.text, strings.HasPrefix(tt.text, "{"))
	}
	f.Fuzz(func(t *testing.T, text string, isJSON bool) {
		// These keys would open whatever path the fuzzer made up.
		text = strings.NewReplacer("envFile", "name", "_file", "name", "file:", "name:").Replace(text)
		name := "g.yaml"
		if isJSON {
			name = "g.json"
		}
		cfg, problems, err := Parse(name, []byte(text), testOptions)
		if (cfg == nil) != (len(problemsOf(err)) > 0) {
			t.Fatalf("got config %v with error %v", cfg, err)
		}
		for _, p := range append(problems, problemsOf(err)...) {
			if strings.Contains(p.Message, "\n") || strings.Contains(p.Message, hush) && !strings.Contains(text, hush) {
				t.Errorf("message spans lines or shows a variable: %q", p.Message)
			}
		}
		if cfg == nil {
			return
		}
		if len(cfg.Tenants) == 0 && (!onLoopback(cfg.Listen) || cfg.PublicURL != "") {
			t.Errorf("open access on %q, %q", cfg.Listen, cfg.PublicURL)
		}
		for _, s := range cfg.Servers {
			if (s.URL == "") == (s.Command == "") || s.Timeout <= 0 || s.MaxDuration <= 0 || s.MaxSessions <= 0 {
				t.Errorf("unusable server %+v", s)
			}
		}
	})
}
