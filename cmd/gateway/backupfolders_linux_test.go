package main

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	kit "github.com/mcpgateway/mcp-gateway/e2e/testkit"
	"github.com/mcpgateway/mcp-gateway/upstream/process/folders"
)

// installation is a config with a data directory of its own.
type installation struct {
	t      *testing.T
	config string
}

func newInstallation(t *testing.T) installation {
	return installation{t, writeConfig(t, backedUp, kit.Serve(t, kit.Mock{}))}
}

// newSource returns an installation that has a key in its store, and where to back it up.
func newSource(t *testing.T) (source installation, key, file string) {
	t.Parallel()
	source = newInstallation(t)
	p, _ := serving(t, source.config)
	key = createKey(t, source.config, "kept")
	p.stop()
	return source, key, filepath.Join(t.TempDir(), "backup")
}

// path takes one that starts with the owner's folder.
func (s installation) path(name string) string {
	return filepath.Join(folders.Callers(dataDirOf(s.t, s.config)), "up", name)
}

func (s installation) write(name, content string) {
	must(s.t, os.MkdirAll(filepath.Dir(s.path(name)), 0o700))
	must(s.t, os.WriteFile(s.path(name), []byte(content), 0o600))
}

func (s installation) has(name, want string) {
	s.t.Helper()
	content, err := os.ReadFile(s.path(name))
	must(s.t, err)
	kit.Equal(s.t, name+" is as it was", string(content) == want, true)
}

func (s installation) lacks(name string) {
	s.t.Helper()
	_, err := os.Lstat(s.path(name))
	kit.Equal(s.t, name+" is missing", os.IsNotExist(err), true)
}

func (s installation) accepts(key string) {
	s.t.Helper()
	_, origin := serving(s.t, s.config)
	kit.Equal(s.t, "the stored key", keyStatus(s.t, origin, key), 200)
}

func (s installation) command(verb, file string) *program {
	return command(s.t, verb, file, "--config", s.config)
}

func randomText(size int) string {
	text := make([]byte, size)
	rand.Read(text)
	return string(text)
}

// withSmallDisk has a program's writes fail past 1 MiB or less of a file.
func withSmallDisk(p *program) *program {
	p.Args = append([]string{"sh", "-c", `ulimit -f 1024 && exec "$@"`, "sh"}, p.Args...)
	p.Path = "/bin/sh"
	return p
}

// unprivileged keeps a program from reading past a file's mode, as root would.
func unprivileged(p *program) *program {
	if os.Getuid() == 0 {
		ids := []syscall.SysProcIDMap{{ContainerID: 1000, HostID: 0, Size: 1}}
		p.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER, UidMappings: ids, GidMappings: ids}
	}
	return p
}

func TestFoldersOfAnySizeAreBackedUpInFixedMemory(t *testing.T) {
	if testing.Short() {
		t.Skip("it writes 600 MiB")
	}
	source, _, file := newSource(t)
	// Most of a command's memory is the binary's pages and the race detector's, which a run with no folders has too.
	bareBackup := peakMemory(source.command("backup", file))
	bareRestore := peakMemory(newInstallation(t).command("restore", file))
	const people, size = 30, 10 << 20
	content := strings.Repeat(randomText(1000), size/1000)
	for i := range people {
		source.write(fmt.Sprintf("caller-%d/notes", i), content)
	}
	target := newInstallation(t)
	backup := peakMemory(source.command("backup", file)) - bareBackup
	restore := peakMemory(target.command("restore", file)) - bareRestore
	if max(backup, restore) > people*size/4 {
		t.Errorf("%d MiB of folders add %d MiB to a backup and %d MiB to a restore", people*size>>20, backup>>20, restore>>20)
	}
	for i := range people {
		target.has(fmt.Sprintf("caller-%d/notes", i), content)
	}
}

// peakMemory runs a program to its end, and returns the most bytes that it was seen to hold. Its rusage would count
// the test's own memory too.
func peakMemory(p *program) (peak int) {
	p.start()
	for {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Process.Pid)) // it may have just ended
		if _, rest, found := strings.Cut(string(status), "VmHWM:"); found {
			peak, _ = strconv.Atoi(strings.Fields(rest)[0])
		}
		select {
		case <-p.exited:
			p.exits(0)
			kit.Equal(p.t, "its memory was seen", peak > 0, true)
			return peak << 10
		case <-time.After(10 * time.Millisecond):
		}
	}
}

func TestHolesLinksAndOddNamesAreRestoredAsTheyWere(t *testing.T) {
	source, _, file := newSource(t)
	const terabyte = 1 << 40
	large := randomText(600 << 10)
	files := map[string]string{"ann/empty": "", "ann/a/b/caf\xe9\n": "latin", "ann/large": large, "ann/sparse": "start"}
	for name, content := range files {
		source.write(name, content)
	}
	sparse, err := os.OpenFile(source.path("ann/sparse"), os.O_WRONLY, 0)
	must(t, err)
	_, err = sparse.WriteAt([]byte("middle"), terabyte/2)
	must(t, errors.Join(err, sparse.Truncate(terabyte), sparse.Close()))
	must(t, os.Link(source.path("ann/large"), source.path("ann/linked")))
	must(t, os.Chmod(source.path("ann/large"), 0o400))
	must(t, syscall.Mkfifo(source.path("ann/pipe"), 0o600))
	source.command("backup", file).start().exits(0)
	info, err := os.Stat(file)
	must(t, err)
	kit.Equal(t, "the backup has one copy and no holes", info.Size() < int64(2*len(large)), true)

	target := newInstallation(t)
	unprivileged(target.command("restore", file)).start().exits(0)
	delete(files, "ann/sparse")
	files["ann/linked"] = large
	for name, content := range files {
		target.has(name, content)
	}
	sparse, err = os.Open(target.path("ann/sparse"))
	must(t, err)
	defer sparse.Close()
	for offset, want := range map[int64]string{0: "start\x00", terabyte/2 - 1: "\x00middle\x00", terabyte - 1: "\x00"} {
		got := make([]byte, len(want))
		_, err := sparse.ReadAt(got, offset)
		must(t, err)
		kit.Equal(t, fmt.Sprint("the sparse file at ", offset), string(got), want)
	}
}

func TestBackupNamesWhatItCannotReadAndSavesTheRest(t *testing.T) {
	source, key, file := newSource(t)
	for _, name := range []string{"ann/notes", "ann/locked", "ann/shut/notes", "bob/notes", "cat/notes", "../other/dan/notes"} {
		source.write(name, name)
	}
	source.command("backup", file).start().exits(0)
	var unreadable []string
	for _, name := range []string{"ann/locked", "ann/shut", "bob", "../other"} {
		path := source.path(name)
		must(t, os.Chmod(path, 0))
		t.Cleanup(func() { must(t, os.Chmod(path, 0o700)) })
		unreadable = append(unreadable, path+": permission denied")
	}
	for _, to := range []string{file, file, "-"} {
		kit.Contains(t, unprivileged(source.command("backup", to)).start().exits(2).stderr.String(), unreadable...)
	}

	target := newInstallation(t)
	kit.Contains(t, target.command("restore", file).start().exits(2).stderr.String(), "4 paths")
	target.accepts(key)
	target.has("ann/notes", "ann/notes")
	target.has("cat/notes", "cat/notes")
	target.lacks("ann/locked")
	target.command("restore", file+".whole").start().exits(0)
	target.has("bob/notes", "bob/notes")
}

func TestFolderThatDoesNotFitCostsNoOtherItsBackupOrRestore(t *testing.T) {
	source, key, file := newSource(t)
	source.write("ann/notes", "ann")
	source.write("bob/large", randomText(2<<20))
	source.write("cat/notes", "cat")
	for _, small := range []string{"backup", "restore"} {
		target := newInstallation(t)
		backup, restore := source.command("backup", file), target.command("restore", file)
		if small == "backup" {
			kit.Contains(t, withSmallDisk(backup).start().exits(2).stderr.String(), source.path("bob"))
			restore.start().exits(2)
		} else {
			backup.start().exits(0)
			kit.Contains(t, withSmallDisk(restore).start().exits(2).stderr.String(), target.path("bob"))
		}
		target.accepts(key)
		target.has("ann/notes", "ann")
		target.lacks("bob")
		target.has("cat/notes", "cat")
	}
}

func TestDamageAmongTheFoldersLeavesAllBeforeIt(t *testing.T) {
	source, key, file := newSource(t)
	source.write("ann/notes", "ann")
	source.write("bob/large", randomText(1<<20))
	good := []byte(printed(t, "backup", "-", "--config", source.config))
	flipped := bytes.Clone(good)
	flipped[len(flipped)/2] ^= 1
	for _, bad := range [][]byte{good[:len(good)/2], flipped} {
		must(t, os.WriteFile(file, bad, 0o600))
		target := newInstallation(t)
		kit.Contains(t, target.command("restore", file).start().exits(2).stderr.String(), "damaged or incomplete")
		target.accepts(key)
		target.has("ann/notes", "ann")
		target.lacks("bob")
	}
}

func TestBackupOfFormat1Restores(t *testing.T) {
	source, key, file := newSource(t)
	unpacked, err := gzip.NewReader(strings.NewReader(printed(t, "backup", "-", "--config", source.config)))
	must(t, err)
	head, err := io.ReadAll(unpacked)
	must(t, err)
	const format1 = `{"gatewayBackup":1,"folders":[{"server":"up","owner":"ann","files":[` +
		`{"path":"a","mode":2147484096},{"path":"a/notes","mode":384,"content":"YW5u"},` +
		`{"path":"link","mode":134218239,"content":"YS9ub3Rlcw=="}]}],`
	rest, found := strings.CutPrefix(string(head), `{"gatewayBackup":2,`)
	kit.Equal(t, "the head starts with its format", found, true)
	must(t, os.WriteFile(file, gzipped(t, format1+rest), 0o600))

	target := newInstallation(t)
	target.command("restore", file).start().exits(0)
	target.accepts(key)
	target.has("ann/a/notes", "ann")
	target.has("ann/link", "ann")
}
