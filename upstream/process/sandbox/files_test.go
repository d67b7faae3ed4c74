//go:build linux

package sandbox_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcpgateway/mcp-gateway/config"
	"github.com/mcpgateway/mcp-gateway/internal/testkit/check"
	"github.com/mcpgateway/mcp-gateway/upstream/process/confine"
	"github.com/mcpgateway/mcp-gateway/upstream/process/folders"
	"github.com/mcpgateway/mcp-gateway/upstream/process/grants"
	"github.com/mcpgateway/mcp-gateway/upstream/process/sandbox"
)

var changes = []string{"write", "empty", "truncate", "remove", "chmod", "fchmod", "touch"}

func (p *probe) cannotChange(path string) {
	p.t.Helper()
	before, err := os.Stat(path)
	check.OK(p.t, err)
	for _, change := range changes {
		p.cannot(change, path)
	}
	p.cannot("move", path, "$TMPDIR/moved")
	p.cannot("link", path, "$TMPDIR/linked")
	after, err := os.Stat(path)
	check.OK(p.t, err)
	describe := func(info fs.FileInfo) string { return fmt.Sprint(info.Size(), info.Mode(), info.ModTime()) }
	check.Equal(p.t, path, describe(after), describe(before))
}

func TestProcessGetsOnlyThePathsThatItsConfigNames(t *testing.T) {
	eachKernel(t, func(t *testing.T, s *site, _ confine.Kernel) {
		inArgs, inFlag, inCwd, inWrite := s.file("args/a"), s.file("flag/a"), s.file("cwd/a"), s.file("write/a")
		inEnv, inRead, other := s.file("env/a"), s.file("read/a"), s.file("other/a")
		s.server.Args = append(s.server.Args, filepath.Dir(inArgs), "--out="+filepath.Dir(inFlag), "/", os.Getenv("HOME"))
		s.server.Dir = filepath.Dir(inCwd)
		s.server.Env["SETTINGS"] = inEnv
		s.sandbox = config.Sandbox{Read: []string{filepath.Dir(inRead)}, Write: []string{filepath.Dir(inWrite)}}
		p := s.start(sandbox.Request{})

		for _, path := range []string{inArgs, inFlag, inCwd, inWrite, "$HOME/a", "$TMPDIR/a", "relative"} {
			for _, change := range []string{"write", "chmod", "fchmod", "touch", "read"} {
				p.can(change, path)
			}
			p.can("move", path, path+"2")
		}
		moved, err := os.Stat(inArgs + "2")
		check.OK(t, err)
		check.Equal(t, "the mode and time", fmt.Sprint(moved.Mode(), moved.ModTime().Unix()), "-rwxr-x--- 7")
		for _, path := range []string{inEnv, inRead} {
			check.Contains(t, p.can("read", path), "text of")
			p.cannotChange(path)
		}
		p.cannot("read", other)
		p.cannotChange(other)
		p.cannot("list", os.Getenv("HOME"))
		p.can("symlink", other, "$TMPDIR/link")
		p.cannot("read", "$TMPDIR/link")
		p.cannot("chmod", "$TMPDIR/link")
		p.can("read", "/etc/passwd")
		p.cannot("read", "/etc/shadow")
		p.can("write", "/dev/null")
		p.cannot("chmod", "/dev/null")
		check.Equal(t, "a program of the system", p.can("run", "echo", "ran"), "ran\n")
	})
}

func TestGrantedFolderGivesWhatLiesAroundTheGatewaysFiles(t *testing.T) {
	eachKernel(t, func(t *testing.T, s *site, _ confine.Kernel) {
		configFile, draft := filepath.Join(s.dir, "gateway.yaml"), s.file(".gateway.yaml.swp")
		beside, below, onPath := s.file("notes"), s.file("docs/a"), s.file("tools/bin/tool")
		script, library := s.file("app/server.js"), s.file("app/node_modules/a/index.js")
		s.server.Env["PATH"] = filepath.Dir(onPath) + ":/usr/bin:/bin"
		s.server.Args = append(s.server.Args, script, s.dir, configFile, s.data)
		check.OK(t, os.WriteFile(filepath.Join(s.data, "secret.json"), []byte("secret"), 0o600))
		p := s.start(sandbox.Request{})

		for _, path := range []string{configFile, draft, filepath.Join(s.data, "secret.json")} {
			p.cannot("read", path)
			p.cannotChange(path)
		}
		for _, path := range []string{onPath, script, library, s.server.Command} {
			p.can("fchmod", filepath.Dir(below))
			p.can("run", "test", "-r", path)
			p.cannotChange(path)
		}
		p.cannot("write", filepath.Dir(onPath)+"/planted")
		p.cannot("move", s.dir+"/tools", s.dir+"/docs/tools")
		p.cannot("move", beside, configFile)
		p.cannot("list", s.data)
		p.can("write", beside)
		p.can("write", below+"2")
		check.Contains(t, p.can("list", s.dir), "notes")

		// An editor's new file takes the config's place.
		check.OK(t, os.Rename(s.file("saved"), configFile))
		p.cannot("read", configFile)
		withheld := strings.Join(s.launcher.Status().Withheld, "\n")
		check.Contains(t, withheld, s.dir+" holds "+configFile, "it may not read "+s.data)
	})
}

func TestLinkThatAProcessLeavesGrantsNothingToTheNext(t *testing.T) {
	s := newSite(t, confine.Detect())
	work, private := filepath.Dir(s.file("work/a")), s.file("private/a")
	s.sandbox.Write = []string{work, work + "/out"}
	s.start(sandbox.Request{}).can("symlink", filepath.Dir(private), work+"/out")
	s.start(sandbox.Request{}).cannot("read", private)
	check.Contains(t, s.launcher.Status().Withheld[0], "leads through the link")
}

func TestDenialsOfVSCodeAreTakenFromTheGrants(t *testing.T) {
	s := newSite(t, confine.Detect())
	hidden, kept, free := s.file("work/hidden/a"), s.file("work/kept/a"), s.file("work/free/a")
	s.sandbox.Write = []string{s.dir + "/work"}
	s.sandbox.Deny = config.Denials{Read: []string{filepath.Dir(hidden)}, Write: []string{filepath.Dir(kept)}}
	p := s.start(sandbox.Request{})
	p.cannot("read", hidden)
	p.can("read", kept)
	p.cannotChange(kept)
	p.can("write", free)
}

func TestCallersShareNoFileAndKeepTheirOwnFolder(t *testing.T) {
	eachKernel(t, func(t *testing.T, s *site, _ confine.Kernel) {
		s.server.Env["NOTES"] = config.CallerDir + "/notes"
		s.server.Dir = config.CallerDir + "/work"
		as := func(id string) sandbox.Request {
			return sandbox.Request{Owner: sandbox.Owner{Level: config.IsolateCaller, ID: id}}
		}
		ann, bob, catalog := s.start(as(`key/"a"/"ann"`)), s.start(as(`key/"a"/../"ann"`)), s.start(sandbox.Request{})
		for _, path := range []string{"$NOTES", "$HOME/a", "$TMPDIR/a"} {
			ann.can("write", path)
			bob.cannot("read", path)
			bob.cannot("read", ann.can("say", path))
			catalog.cannot("read", ann.can("say", path))
		}
		ann.can("write", "in-cwd")
		temporary := ann.can("say", "$TMPDIR")
		ann.Stop()
		_, err := os.Stat(temporary)
		check.Equal(t, "the temporary folder is gone", errors.Is(err, fs.ErrNotExist), true)

		again := s.start(as(`key/"a"/"ann"`))
		check.Equal(t, "the notes", again.can("read", "$NOTES"), "changed")
		again.can("read", "in-cwd")
	})
}

func TestHomeOutlastsItsProcessesUntilItsCallerIsDropped(t *testing.T) {
	t.Parallel()
	for _, level := range []config.Isolation{config.IsolateCaller, config.IsolateSession} {
		s := newSite(t, confine.Detect())
		ann := sandbox.Request{Owner: sandbox.Owner{Level: level, ID: "ann", Caller: "ann"}}
		first, second := s.start(ann), s.start(ann)
		first.can("write", "notes")
		second.can("read", "$HOME/notes")
		first.Stop()
		second.Stop()

		s.launcher = nil
		later := s.start(ann)
		check.Equal(t, "the notes", later.can("read", "$HOME/notes"), "changed")
		check.Contains(t, s.launcher.Observe(later.cannot("read", "$HOME/.aws/config")), "starts empty")
		later.Stop()
		inBackup, unlisted := folders.Lasting(s.data)
		check.Equal(t, "folders in a backup", len(inBackup)+len(unlisted), 0)

		check.OK(t, folders.Drop(t.Context(), s.data, "ann"))
		s.start(ann).cannot("read", "$HOME/notes")
	}
}

func TestProcessWorksInItsHomeUnlessItsConfigHasARelativePath(t *testing.T) {
	s := newSite(t, confine.Detect())
	p := s.start(sandbox.Request{})
	p.can("write", "scratch")
	p.can("read", "$HOME/scratch")

	// In its home, the database would be lost without a word.
	s = newSite(t, confine.Detect())
	s.server.Args = append(s.server.Args, "--db", "notes.db")
	s.start(sandbox.Request{}).cannot("write", "notes.db")
}

func TestPathInArgsIsMadeIfOnlyItIsMissing(t *testing.T) {
	s := newSite(t, confine.Detect())
	folder := filepath.Dir(s.file("work/a"))
	alone := t.TempDir()
	s.server.Args = append(s.server.Args, folder+"/out", folder+"/log.txt", folder+"/x/y", "sqlite:///"+alone+"/my.db")
	p := s.start(sandbox.Request{})
	p.can("write", folder+"/out/a")
	p.can("write", folder+"/log.txt")
	p.can("write", alone+"/my.db-journal")
	p.cannot("read", folder+"/a")
	check.Equal(t, "what is there", fmt.Sprint(os.ReadDir(folder)), "[- a - log.txt d out/] <nil>")
}

func TestStatusNamesTheLineThatGrantsWhatWasRefused(t *testing.T) {
	s := newSite(t, confine.Detect())
	s.sandbox.Network = []string{}
	settings := s.file("etc/settings")
	p := s.start(sandbox.Request{})
	for said, want := range map[string]string{
		p.cannot("read", settings):                                            fmt.Sprintf("read: [%q]", settings),
		"PermissionError: [Errno 13] Permission denied: '/srv/out/a.txt'":     `write: ["/srv/out"]`,
		"Error: EACCES: permission denied, open '" + s.dir + "/gateway.yaml'": "no line grants",
		"EACCES: permission denied, open '" + s.data + "/packages/a/m.json'":  "${callerDir}",
		p.cannot("read", "$HOME/.aws/credentials"):                            "starts empty",
		"getaddrinfo EAI_AGAIN api.example.com":                               "HTTPS_PROXY",
	} {
		check.Contains(t, s.launcher.Observe(said), want)
	}
	check.Equal(t, "hints in the status", len(s.launcher.Status().Refused), 6)
	check.Equal(t, "a hint for other text", s.launcher.Observe("listening on /mcp"), "")
}

func TestServerStartsUnconfinedOnlyIfItsSandboxIsOptional(t *testing.T) {
	old := confine.Kernel{Err: errors.New("the kernel is too old")}
	_, err := newSite(t, old).launch(sandbox.Request{})
	check.Contains(t, fmt.Sprint(err), "too old", "optional: true", "sandbox: false")

	s := newSite(t, old)
	s.sandbox.Optional = true
	s.start(sandbox.Request{}).can("read", s.file("other"))
	check.Equal(t, "confined", s.launcher.Status().Confined, false)
	check.Contains(t, s.launcher.Status().Detail, "too old")
}

func TestMissingProgramIsNamed(t *testing.T) {
	for _, program := range []string{"no-such-program", "/no/such/program"} {
		s := newSite(t, confine.Detect())
		s.server.Command = program
		_, err := s.launch(sandbox.Request{})
		check.Contains(t, fmt.Sprint(err), program)
		left, _ := os.ReadDir(s.data + "/run")
		check.Equal(t, "folders that are left", len(left), 0)
	}
}

func TestTextThatOnlyResemblesAPathGrantsNothing(t *testing.T) {
	s := newSite(t, confine.Detect())
	page := s.file("docs/index.md")
	t.Chdir(s.dir)
	s.server.Args = append(s.server.Args, "--toolset", "docs")
	s.server.Env["API_URL"] = "http:/" + filepath.Dir(page) + ":8080"
	key := s.file("tool/ssl/server.key")
	s.server.Env["PATH"] = filepath.Dir(s.file("tool/bin/tool"))
	p := s.start(sandbox.Request{})
	p.cannot("read", page)
	p.cannot("read", key)
}

func TestProjectThatHoldsTheConfigGivesOnlyItsCode(t *testing.T) {
	s := newSite(t, confine.Detect())
	s.file("requirements.txt")
	s.server.Args = append(s.server.Args, s.file("server.py"))
	library, backup, keys := s.file("lib/a.txt"), s.file("saved"), s.file(".env")
	p := s.start(sandbox.Request{})
	p.can("read", library)
	p.cannot("read", backup)
	p.cannot("read", keys)
}

func TestCopiesOfTheGatewaysFilesAreWithheld(t *testing.T) {
	s := newSite(t, confine.Detect())
	s.sandbox.Write = []string{s.dir}
	var backup bytes.Buffer
	compressed := gzip.NewWriter(&backup)
	fmt.Fprint(compressed, `{"gatewayBackup":1}`)
	check.OK(t, compressed.Close())
	check.OK(t, os.WriteFile(s.dir+"/monday", backup.Bytes(), 0o600))
	check.OK(t, os.WriteFile(s.dir+"/unpacked", []byte(`{"gatewayBackup":1}`), 0o600))
	s.file("gateway.yaml-20270101")
	notes := s.file("notes.backup")
	p := s.start(sandbox.Request{})
	for _, name := range []string{"monday", "unpacked", "gateway.yaml", "gateway.yaml-20270101"} {
		p.cannot("read", filepath.Join(s.dir, name))
	}
	p.can("read", notes)
	check.Contains(t, s.launcher.Observe(p.cannot("write", s.dir+"/new")), "in a subfolder")
}

func TestBackupsInANotedFolderAreWithheldUntilTheyAreGone(t *testing.T) {
	s := newSite(t, confine.Detect())
	work := s.dir + "/work"
	s.sandbox.Write = []string{work}
	notes, backup := s.file("work/docs/notes"), s.file("work/old/2026/monday")
	s.start(sandbox.Request{}).can("read", backup)

	check.OK(t, os.WriteFile(backup, []byte(`{"gatewayBackup":1}`), 0o600))
	check.OK(t, folders.NoteBackups(s.data, filepath.Dir(backup)))
	check.OK(t, folders.NoteBackups(s.data, filepath.Dir(backup)))
	p := s.start(sandbox.Request{})
	p.cannot("read", backup)
	p.cannot("move", backup, work+"/docs/moved")
	p.cannot("move", work+"/old/2026", work+"/docs/moved")
	p.can("read", notes)
	p.can("write", work+"/docs/new")
	check.Contains(t, strings.Join(s.launcher.Status().Withheld, "\n"), work+" holds "+backup)

	check.OK(t, os.Rename(backup, backup+".1"))
	s.start(sandbox.Request{}).cannot("read", backup+".1")
	check.OK(t, os.Remove(backup+".1"))
	s.start(sandbox.Request{}).can("write", work+"/new")
}

func TestBackupThatIsGrantedByNameIsWithheld(t *testing.T) {
	s := newSite(t, confine.Detect())
	backup := s.file("old/monday")
	check.OK(t, os.WriteFile(backup, []byte(`{"gatewayBackup":1}`), 0o600))
	check.OK(t, folders.NoteBackups(s.data, filepath.Dir(backup)))
	s.sandbox.Read = []string{backup}
	s.start(sandbox.Request{}).cannot("read", backup)
}

func TestHardLinkToASecretStopsOnlyTheProcessesThatCouldReadIt(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"gateway.yaml", "secret.json"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, other := newSite(t, confine.Detect()), newSite(t, confine.Detect())
			watch := &sandbox.Watch{Secrets: func() []string { return s.host.Protected().Hidden }}
			s.host.Watch = watch
			other.host = s.host
			s.server.Env["PATH"], other.server.Env["PATH"] = "/usr/bin", "/usr/bin"
			s.sandbox.Read = []string{s.dir + "/work"}
			other.sandbox.Write = []string{filepath.Dir(s.file("other/a"))}
			granted := filepath.Dir(s.file("work/deep/down/a")) + "/link"
			secret := filepath.Join(s.dir, name)
			if name == "secret.json" {
				secret = filepath.Join(s.data, name)
				check.OK(t, os.WriteFile(secret, []byte("secret"), 0o600))
			}
			p := s.start(sandbox.Request{})

			snapshot := filepath.Join(t.TempDir(), "snapshot")
			check.OK(t, os.Link(secret, snapshot))
			watch.Check()
			p.cannot("read", snapshot)
			s.start(sandbox.Request{}).cannot("read", snapshot)
			bystander := other.start(sandbox.Request{})

			check.OK(t, os.Link(secret, granted))
			check.Receive(t, p.Exited(), "the process to be killed")
			check.Contains(t, s.launcher.Status().Refused[0], "was killed", granted, "a hard link to", name)
			_, err := s.launch(sandbox.Request{})
			check.Contains(t, fmt.Sprint(err), granted, "remove that link")
			watch.Check()
			bystander.cannot("read", granted)

			check.OK(t, os.Remove(granted))
			s.start(sandbox.Request{}).can("say", "hello")
		})
	}
}

func TestProcessIsKilledOnceAHardLinkToASecretIsMovedIntoItsGrants(t *testing.T) {
	t.Parallel()
	s := newSite(t, confine.Detect())
	s.host.Watch = &sandbox.Watch{Secrets: func() []string { return s.host.Protected().Hidden }}
	s.server.Env["PATH"] = "/usr/bin"
	s.sandbox.Read = []string{filepath.Dir(s.file("work/a"))}
	check.OK(t, os.Link(s.dir+"/gateway.yaml", s.dir+"/link"))
	p := s.start(sandbox.Request{})
	// A file's times are coarse, so one move may leave them as they were.
	check.Eventually(t, "the process is killed", func() bool {
		check.OK(t, os.Rename(s.dir+"/link", s.dir+"/work/link"))
		s.host.Watch.Check()
		check.OK(t, os.Rename(s.dir+"/work/link", s.dir+"/link"))
		return len(s.launcher.Status().Refused) > 0
	})
	check.Receive(t, p.Exited(), "the process to exit")
}

func TestProcessIsKilledOnceItsGrantsCoverASecret(t *testing.T) {
	t.Parallel()
	for name, move := range map[string]func(dir string) error{
		"file": func(dir string) error { return os.Rename(dir+"/next.yaml", dir+"/conf/gateway.yaml") },
		"folder": func(dir string) error {
			return errors.Join(os.Rename(dir+"/conf", dir+"/old"), os.Rename(dir+"/next", dir+"/conf"))
		},
		"link": func(dir string) error {
			return errors.Join(os.Rename(dir+"/conf", dir+"/old"), os.Symlink("next", dir+"/conf"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, confine.Detect())
			secrets := []string{s.file("conf/gateway.yaml")}
			s.host.Protected = func() grants.Request { return grants.Request{Hidden: secrets} }
			s.host.Watch = &sandbox.Watch{Secrets: func() []string { return secrets }}
			s.sandbox.Write = []string{s.dir}
			s.file("next.yaml")
			s.file("next/gateway.yaml")
			p := s.start(sandbox.Request{})
			p.cannot("read", secrets[0])
			check.OK(t, move(s.dir))
			check.Receive(t, p.Exited(), "the process to be killed")
			check.Contains(t, s.launcher.Status().Refused[0], "was killed", "gateway.yaml")
			s.start(sandbox.Request{}).cannot("read", secrets[0])
		})
	}
}

func TestDataFileThatIsMadeToLookLikeAScriptGrantsNoProject(t *testing.T) {
	s := newSite(t, confine.Detect())
	s.file("project/package.json")
	keys, notes := s.file("project/.env"), s.file("project/notes.txt")
	s.server.Args = append(s.server.Args, notes)
	s.start(sandbox.Request{}).can("chmod", notes)
	check.OK(t, os.WriteFile(notes, []byte("#!/bin/sh\n"), 0o600))
	s.start(sandbox.Request{}).cannot("read", keys)
}
