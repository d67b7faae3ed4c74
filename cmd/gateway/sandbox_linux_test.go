package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/mcpgateway/mcp-gateway/config"
	kit "github.com/mcpgateway/mcp-gateway/e2e/testkit"
	"github.com/mcpgateway/mcp-gateway/gateway/stored"
	"github.com/mcpgateway/mcp-gateway/internal/store/redistest"
)

// shellServer's one tool runs its argument "script", which has no quotes in it, and returns what that prints.
const shellServer = `
answer() { printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$1"; }
while read -r line; do
  [[ $line =~ \"id\":([0-9]+) ]] && id=${BASH_REMATCH[1]} || continue
  case $line in
    *'"initialize"'*) answer '"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}}}' ;;
    *'"tools/list"'*) answer '"result":{"tools":[{"name":"run","inputSchema":{"type":"object"}}]}' ;;
    *'"tools/call"'*)
      [[ $line =~ \"script\":\"([^\"]*)\" ]]
      output=$(eval "${BASH_REMATCH[1]}" 2>&1 </dev/null) && failed=false || failed=true
      answer '"result":{"isError":'$failed',"content":[{"type":"text","text":"'"$(printf %s "$output" | tr '\n"\\' '   ')"'"}]}' ;;
    *) answer '"error":{"code":-32601,"message":"unknown"}' ;;
  esac
done
`

func shellConfig(t *testing.T, server, rest string) string {
	script := filepath.Join(t.TempDir(), "server.sh")
	overwrite(t, script, shellServer)
	const tenants = `tenants: {a: {keys: [{name: ann, key: ` + kit.Ann + `}, {key: ` + kit.Amy + `}], allow: ["*"]}, ` +
		`b: {keys: [{key: ` + kit.Bob + `}], allow: ["*"]}}`
	return writeConfig(t, "mcpServers: {up: {command: bash, args: [%q], %s}}\n%s\n"+tenants+kit.WithAdmin, script, server, rest)
}

func runScript(t *testing.T, origin, key, script string, args ...any) string {
	t.Helper()
	arguments := `{"script":` + kit.Quote(fmt.Sprintf(script, args...)) + `}`
	return kit.Dial(t, origin, kit.As{Key: key}).Call("up__run", arguments).Result().Get("content.0.text").Text()
}

func serverStatus(t *testing.T, origin string) kit.JSON {
	return kit.Post(t, origin+"/admin/api/servers_status", "{}", "X-API-Key", kit.AdminKey).Get("servers.0")
}

func dataDirOf(t *testing.T, path string) string {
	cfg, _, err := config.Load(path, config.Options{})
	must(t, err)
	return cfg.DataDir
}

func TestServerUnderTenantsCannotReachTheGateway(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t)
	secretFile := filepath.Join(t.TempDir(), "secret")
	overwrite(t, secretFile, "the-secret-of-the-replicas")
	path := shellConfig(t, "cwd: "+filepath.Dir(secretFile), "secret: ${file:"+secretFile+"}\nredis: "+redis.Config().URL)
	p, origin := serving(t, path)
	for _, script := range []string{
		"cat " + path, "cat " + secretFile, "ls " + dataDirOf(t, path), "head -c1 " + p.Path,
		"echo > /dev/tcp/" + strings.Replace(redis.Addr, ":", "/", 1),
	} {
		kit.Contains(t, runScript(t, origin, kit.Ann, "%s", script), "Permission denied")
	}
	kit.Lacks(t, runScript(t, origin, kit.Ann, "cat /proc/%d/environ", p.Process.Pid), asGateway)
	kit.Equal(t, "another address", runScript(t, origin, kit.Ann, ": > /dev/tcp/%s", strings.Replace(origin[len("http://"):], ":", "/", 1)), "")

	sandbox := serverStatus(t, origin).Get("sandbox")
	kit.Equal(t, "confined", sandbox.Get("confined"), "true")
	kit.Contains(t, sandbox.Get("withheld"), secretFile)
	kit.Contains(t, sandbox.Get("refused"), path, redis.Addr)
	refusal := kit.JSON(printed(t, "audit", "--json", "--contains", "network.refused", "--config", path))
	kit.Contains(t, refusal, redis.Addr, `"ann"`)
}

func TestServerCannotCallAnotherOnThisMachineAroundThePolicy(t *testing.T) {
	t.Parallel()
	sidecar := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(sidecar.Close)
	connect := ": > /dev/tcp/" + strings.Replace(sidecar.Listener.Addr().String(), ":", "/", 1)
	for env, want := range map[string]string{"{}": "Permission denied", "{API: '" + sidecar.URL + "'}": "reached"} {
		_, origin := serving(t, shellConfig(t, "env: "+env+"}, side: {url: '"+sidecar.URL+"'", ""))
		kit.Contains(t, runScript(t, origin, kit.Ann, "%s && echo reached", connect), want)
	}
}

func TestEachPostgreSQLThatTheGatewayHasHadIsRefused(t *testing.T) {
	t.Parallel()
	var databases []string
	for range 3 {
		// The history is only ever down, which is enough for its address to be known.
		down := httptest.NewServer(http.NotFoundHandler())
		t.Cleanup(down.Close)
		databases = append(databases, down.Listener.Addr().String())
	}
	first := databases[0] + "," + databases[1]
	path := shellConfig(t, "", "history: {url: 'postgres://gateway@"+first+"/history?connect_timeout=1'}")
	p, origin := serving(t, path)
	isRefused := func(address string) bool {
		said := runScript(t, origin, kit.Ann, ": > /dev/tcp/%s", strings.Replace(address, ":", "/", 1))
		return strings.Contains(said, "Permission denied")
	}
	kit.Equal(t, "a database that is not the gateway's", isRefused(databases[2]), false)

	text, err := os.ReadFile(path)
	must(t, err)
	overwrite(t, path, strings.Replace(string(text), first, databases[2], 1))
	p.signal(syscall.SIGHUP)
	kit.Eventually(t, "the new database is refused", func() bool { return isRefused(databases[2]) })
	kit.Equal(t, "the earlier ones", isRefused(databases[0]) && isRefused(databases[1]), true)
}

func TestServerThatFailsInItsSandboxIsToldWhichLineGrantsWhatItNeeds(t *testing.T) {
	t.Parallel()
	settings := filepath.Join(t.TempDir(), "settings")
	overwrite(t, settings, "")
	_, origin := serving(t, writeConfig(t, "mcpServers: {up: {command: sh, args: [-c, %q]}}\n"+kit.NamedKeys+kit.WithAdmin, "cat "+settings))
	kit.Contains(t, serverStatus(t, origin).Get("error").Text(), fmt.Sprintf("sandbox: {read: [%q]}", settings))
}

func TestReloadReplacesAProcessThatCouldReadANewSecret(t *testing.T) {
	t.Parallel()
	secretFile := filepath.Join(t.TempDir(), "key")
	overwrite(t, secretFile, "the-key-that-the-admin-has-now")
	path := shellConfig(t, "env: {KEYS: "+filepath.Dir(secretFile)+"}", "")
	p, origin := serving(t, path)
	kit.Contains(t, runScript(t, origin, kit.Ann, "cat $KEYS/key"), "the-key")

	text, err := os.ReadFile(path)
	must(t, err)
	overwrite(t, path, strings.Replace(string(text), kit.AdminKey, `"${file:`+secretFile+`}"`, 1))
	p.signal(syscall.SIGHUP)
	kit.Eventually(t, "the file is withheld", func() bool {
		// The process may be killed during the call.
		reply := kit.Dial(t, origin, kit.As{Key: kit.Ann}).Call("up__run", `{"script":"cat $KEYS/key"}`)
		return strings.Contains(string(reply.JSON), "Permission denied")
	})
}

func TestReloadRefusesAFileThatAConfinedProcessCanWrite(t *testing.T) {
	t.Parallel()
	work := t.TempDir()
	path := shellConfig(t, "cwd: "+work, "")
	p, origin := serving(t, path)
	runScript(t, origin, kit.Ann, "printf a-key-that-the-process-has-chosen > key")

	text, err := os.ReadFile(path)
	must(t, err)
	overwrite(t, path, strings.Replace(string(text), kit.AdminKey, `"${file:`+work+`/key}"`, 1))
	p.awaitLog("can write " + work + "/key")
	kit.Equal(t, "the server, to the admin key from before", serverStatus(t, origin).Get("state").Text(), "ready")
}

func TestLinkInAFolderThatOneServersStartMadeGrantsNothingToAnother(t *testing.T) {
	t.Parallel()
	work, private := t.TempDir(), t.TempDir()
	overwrite(t, private+"/notes", "private")
	script := filepath.Join(t.TempDir(), "server.sh")
	overwrite(t, script, shellServer)
	_, origin := serving(t, writeConfig(t, "mcpServers: {maker: {command: bash, args: [%q, %q]}, "+
		"up: {command: bash, args: [%[1]q], env: {IN: %[3]q}}}"+kit.NamedKeys, script, work+"/out", work+"/out/in"))
	plant := fmt.Sprintf(`{"script":"ln -s %s %s/out/in"}`, private, work)
	kit.Equal(t, "planting", kit.Dial(t, origin, kit.As{Key: kit.Ann}).Call("maker__run", plant).Said(), "")
	kit.Contains(t, runScript(t, origin, kit.Ann, "cat %s/notes", private), "Permission denied")
}

func TestBackupIsKeptFromServers(t *testing.T) {
	t.Parallel()
	granted := t.TempDir()
	path := shellConfig(t, fmt.Sprintf("sandbox: {read: [%q]}", granted), "")
	cfg, _, err := config.Load(path, config.Options{})
	must(t, err)
	kit.Contains(t, fmt.Sprint(stored.CheckPlace(cfg, granted+"/below/monday")), `"up" could read`)

	// A folder that is granted after a backup was written there gives what lies around that.
	later := t.TempDir()
	file := filepath.Join(later, "old", "monday")
	must(t, os.Mkdir(filepath.Dir(file), 0o700))
	overwrite(t, later+"/old/notes", "notes")
	printed(t, "backup", file, "--config", path)
	text, err := os.ReadFile(path)
	must(t, err)
	overwrite(t, path, strings.Replace(string(text), granted, later, 1))
	_, origin := serving(t, path)
	kit.Contains(t, runScript(t, origin, kit.Ann, "head -c1 %s", file), "Permission denied")
	kit.Equal(t, "a file beside it", runScript(t, origin, kit.Ann, "cat %s/old/notes", later), "notes")
}

const withNotes = `env: {NOTES: "${callerDir}/notes"}`

func TestCallersFoldersFollowIsolationAndAreInTheBackup(t *testing.T) {
	t.Parallel()
	for isolation, want := range map[string]string{"caller": "[ann  ]", "tenant": "[ann ann ]", "shared": "[ann ann ann]"} {
		t.Run(isolation, func(t *testing.T) {
			t.Parallel()
			source := shellConfig(t, withNotes+", isolation: "+isolation, "")
			_, origin := serving(t, source)
			runScript(t, origin, kit.Ann, "echo ann > $NOTES; ln -s %s $NOTES.link", source)
			file := filepath.Join(t.TempDir(), "backup")
			printed(t, "backup", file, "--config", source)

			target := shellConfig(t, withNotes+", isolation: "+isolation, "")
			kit.Contains(t, printed(t, "restore", file, "--config", target), "1 folder")
			_, origin = serving(t, target)
			var notes []string
			for _, key := range []string{kit.Ann, kit.Amy, kit.Bob} {
				notes = append(notes, runScript(t, origin, key, "cat $NOTES 2>/dev/null"))
			}
			kit.Equal(t, "what each caller finds", notes, want)
			kit.Contains(t, runScript(t, origin, kit.Ann, "cat $NOTES.link"), "Permission denied")

			runScript(t, origin, kit.Ann, "echo later > $NOTES")
			printed(t, "restore", file, "--config", target)
			kit.Equal(t, "after a second restore", runScript(t, origin, kit.Ann, "cat $NOTES"), "later")
		})
	}
}

func TestCallerDirIsRefusedOnAReplicaThatDoesNotShareTheFolder(t *testing.T) {
	t.Parallel()
	replicas := "drain_delay: 0s\n" + eachStore["redis"](t)
	first, sharing, apart := shellConfig(t, withNotes, replicas), shellConfig(t, withNotes, replicas), shellConfig(t, withNotes, replicas)
	_, origin := serving(t, first)
	kit.Equal(t, "the first replica's server", serverStatus(t, origin).Get("state").Text(), "ready")
	must(t, os.Symlink(filepath.Join(dataDirOf(t, first), "callers"), filepath.Join(dataDirOf(t, sharing), "callers")))
	_, origin = serving(t, sharing)
	kit.Equal(t, "that of one which shares", serverStatus(t, origin).Get("state").Text(), "ready")
	_, origin = serving(t, apart)
	kit.Contains(t, serverStatus(t, origin).Get("error").Text(), "${callerDir}", "shared volume")
}

func TestServerCannotChangeAnothersProgram(t *testing.T) {
	t.Parallel()
	tools := t.TempDir()
	overwrite(t, tools+"/other.sh", shellServer)
	overwrite(t, tools+"/notes", "")
	must(t, os.Mkdir(tools+"/path", 0o700))
	other := fmt.Sprintf("sandbox: {write: [%q]}}, other: {sandbox: false, command: bash, args: [%q], env: {PATH: %q}",
		tools, tools+"/other.sh", tools+"/path:/usr/bin:/bin")
	_, origin := serving(t, shellConfig(t, other, ""))
	kit.Contains(t, runScript(t, origin, kit.Ann, "echo >> %s/other.sh", tools), "Permission denied")
	kit.Contains(t, runScript(t, origin, kit.Ann, "echo > %s/path/tr", tools), "Permission denied")
	kit.Equal(t, "another file there", runScript(t, origin, kit.Ann, "echo >> %s/notes", tools), "")
}

func TestConfinedServerCannotCallAGatewayThatAsksForNoKey(t *testing.T) {
	t.Parallel()
	_, origin := serving(t, writeConfig(t, "mcpServers: {up: {command: bash, args: [-c, %s], sandbox: true}}",
		kit.Quote(strings.ReplaceAll(shellServer, "${", "$${"))))
	address := strings.Replace(origin[len("http://"):], ":", "/", 1)
	kit.Contains(t, runScript(t, origin, "", ": > /dev/tcp/%s", address), "Permission denied")
}
