package config

import (
	"path/filepath"
	"strconv"
	"testing"
)

func TestExpansion(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	for written, want := range map[string]string{
		"a${PORT}b${env:PORT}":       "a30b30",
		"${EMPTY}":                   "",
		"${PORT:-1}":                 "30",
		"${EMPTY:-1}":                "1",
		"${UNSET:-http://a:1}":       "http://a:1",
		"${TRICKY}":                  "${TOKEN}\", x: [",
		"$${PORT} ${PORT}":           "${PORT} 30",
		"$PORT $$ {PORT} $":          "$PORT $$ {PORT} $",
		"${input:api-key}":           "hush-answer",
		"${userHome}":                home,
		"${workspaceFolder}${/}x":    testdata(t, "x"),
		"${workspaceFolderBasename}": "testdata",
		"${pathSeparator}":           string(filepath.Separator),
	} {
		t.Run(written, func(t *testing.T) {
			cfg := mustParse(t, "testdata/g.yaml", local("args: ["+strconv.Quote(written)+"]"))
			checkEqual(t, cfg.Servers[0].Args, []string{want})
		})
	}
	checkEqual(t, mustParse(t, "g.yaml", "data_dir: ~/state").DataDir, filepath.Join(home, "state"))
}

func TestVariablesFillValuesButNotKeys(t *testing.T) {
	cfg := mustParse(t, "g.yaml", "max_name_length: ${PORT}\n"+local("env: {'${PORT}': '${PORT}'}"))
	checkEqual(t, cfg.MaxNameLength, 30)
	checkEqual(t, cfg.Servers[0].Env, map[string]string{"${PORT}": "30"})
}

func TestArgsMayReferToTheServersOwnEnv(t *testing.T) {
	cfg, warnings, err := Parse("g.yaml", []byte(local("args: ['${OWN}', '${PORT}'], env: {OWN: hush, PORT: 1}")), testOptions)
	if err != nil {
		t.Fatal(err)
	}
	checkEqual(t, cfg.Servers[0].Args, []string{"${OWN}", "30"})
	checkProblems(t, warnings, `keeps ${OWN} for the command to expand from its own "env"; write $${OWN}`)
}

func TestProblemNamesAVariableOnlyIfItIsUnset(t *testing.T) {
	for entry, want := range map[string]string{
		`args: ['${TOKEN}']`:                   "TOKEN",
		`args: ['${input:db.url}']`:            "MCP_INPUT_DB_URL",
		`args: ['${a b}']`:                     "",
		`pin: 'uses $${A}, which is not set;'`: "",
	} {
		noVariables := func(string) (string, bool) { return "", false }
		_, _, err := Parse("g.yaml", []byte("mcpServers: {a: {command: a, "+entry+"}}"), Options{LookupEnv: noVariables})
		if problems := problemsOf(err); len(problems) != 1 || problems[0].UnsetVariable() != want {
			t.Errorf("%s: got %#v, want one problem with the variable %q", entry, problems, want)
		}
	}
}
