package trust

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func block(body string) string { return begin + "\n" + body + "\n" + end + "\n" }

const key = "-----BEGIN PRIVATE KEY-----\nBBBB\n-----END PRIVATE KEY-----\n"

func TestHostRootsAreThoseOfOpenSSL(t *testing.T) {
	dir := t.TempDir()
	for name, content := range map[string]string{
		"system": block("AAAA") + block("CCCC"), "own": "# a\n" + block("CCCC") + key + block("DDDD"),
		"0123abcd.0": block("EEEE"), "empty": key,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	defer func(stores []string) { systemStores = stores }(systemStores)
	systemStores = []string{dir + "/absent", dir + "/system"}
	for _, c := range []struct{ file, dir, want string }{
		{"", "", block("AAAA") + block("CCCC")},
		{dir + "/own", "", block("CCCC") + block("DDDD") + block("AAAA")},
		{dir + "/own", dir, block("CCCC") + block("DDDD") + block("EEEE")},
		{dir + "/empty", "", ""},
	} {
		roots, err := HostRoots(func(name string) string {
			return map[string]string{"SSL_CERT_FILE": c.file, "SSL_CERT_DIR": c.dir}[name]
		})
		if string(roots) != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%+v: got %q, %v", c, roots, err)
		}
	}
}

func TestEveryVariableNamesAFile(t *testing.T) {
	for _, ca := range []string{"", block("AAAA")} {
		files, env := Files([]byte(block("CCCC")), []byte(ca)), map[string]string{}
		SetVariables(func(name, value string) { env[name] = value }, ca != "")
		for name, value := range env {
			if _, file, _ := strings.Cut(value, inside("")); len(files[file]) == 0 {
				t.Errorf("%s is %s, which is not there", name, value)
			}
		}
		if _, forced := env["SSL_CERT_FILE"]; forced != (ca != "") || string(files[bundleFile]) != ca+block("CCCC") {
			t.Errorf("with the CA %q: %v, and the bundle %q", ca, env, files[bundleFile])
		}
		header := []byte{0xfe, 0xed, 0xfe, 0xed, 0, 0, 0, 2, 0, 0, 0, byte(strings.Count(ca, begin) + 1)}
		if store := files[javaFile]; !bytes.HasPrefix(store, header) || !bytes.Contains(store, []byte("X.509\x00\x00\x00\x03\x08\x20\x82")) {
			t.Errorf("Java's store is %q", store)
		}
	}
}

func TestOnlyWholeCertificatesAreKept(t *testing.T) {
	windows := begin + " \r\nAAAA\r\n" + end
	for text, want := range map[string]string{
		windows + "\r\n": windows + "\n",
		strings.TrimSpace(block("AAAA")) + block("CCCC"): block("AAAA") + block("CCCC"),
		begin + "\nAAAA\n" + block("CCCC"):               block("CCCC"),
		begin + "\n" + key + end:                         "",
		begin + "BEGIN PRIVATE KEY\nBBBB\n" + end:        "",
	} {
		if got := string(certificates(text)); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func FuzzCertificates(f *testing.F) {
	f.Add(block("AAAA") + key)
	f.Add(begin + "-----BEGIN PRIVATE KEY-----x" + end)
	f.Add(begin + "BEGIN PRIVATE" + end)
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(string(certificates(text)), "-----BEGIN PRIVATE") {
			t.Fatal("a key was kept")
		}
	})
}
