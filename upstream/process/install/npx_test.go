package install

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/mcpgateway/mcp-gateway/internal/testkit/check"
	"github.com/mcpgateway/mcp-gateway/upstream/process"
)

func TestOnlyTheDownloadReadsTheCertificatesOfNpmrc(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	file := filepath.Join(home, ".npmrc")
	settings := "cafile = \"/corp/our ca.pem\"\r\n; cafile=/old.pem\ncache=/cache\n" +
		"//npm.example:8443/:certfile=/corp/me.crt ; mine\n//npm.example:8443/:keyfile=/corp/me.key\n"
	check.OK(t, os.WriteFile(file, []byte(settings), 0o600))

	var read [][]string
	run := func(step Step) (string, error) {
		read = append(read, step.Read)
		return "", nil
	}
	wanted := npx(&process.Command{Program: "npx", Args: []string{"--package", "tool@1.0.0", "tool"}, Dir: home})
	_, err := wanted.install(t.Context(), run, t.TempDir())
	check.OK(t, err)
	check.Equal(t, "what each step reads", read, [][]string{{file, "/corp/our ca.pem", "/corp/me.crt", "/corp/me.key"}, nil})
}
