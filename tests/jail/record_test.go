package jail

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"
	"time"

	"lazaret/tests/lab"
)

func (u user) hash(path string) string { return u.Must("b2sum", "-l", "256", path)[:64] }

func TestTheRecordIsTrueOfTheRun(t *testing.T) {
	bothWays(t, func(t *testing.T, u user) {
		// On the host, this link leads to another file.
		u.ownRoot()
		u.Sh("mkdir -p root/usr/bin; mv root/probe root/usr/bin/env; ln -s /usr/bin/env root/link; ln -s root alias")
		before := time.Now()
		u.jail("--root=alias --seccomp-enforce --user=1234:5678 -- /link").Expect(0, "ok")
		elapsed := time.Since(before)
		r := u.recorded(`schema=z-jail.audit/v1 executable=/link verdict=DETERMINISTIC exit_code=0 exit_zero
			sandbox.no_new_privs=true sandbox.capabilities_dropped=true sandbox.uid=1234 sandbox.gid=5678 chain.seq=1
			sandbox.limits.processes=1 sandbox.limits.files=16 sandbox.limits.memory_bytes=268435456
			sandbox.pivot_root=` + u.Path("root") + " content_fingerprint=" + u.hash("root/usr/bin/env") +
			" build_id=" + strings.ReplaceAll(u.Must("lazaret-jail", "--version"), " ", "/"))
		for key, bounds := range map[string][2]int64{
			"timestamp": {before.Unix(), time.Now().Unix()}, "duration_ns": {1, int64(elapsed)},
			"resources.max_rss_bytes": {64 << 10, 256 << 20},
		} {
			if value, err := strconv.ParseInt(r[key], 10, 64); err != nil || value < bounds[0] || value > bounds[1] {
				t.Errorf("%s=%s is not within %v", key, r[key], bounds)
			}
		}
		u.jail("--root=/ --user=1234:5678 -- id").Expect(0, "uid=1234", "gid=5678")
	})
}

func TestAChangedBinaryIsObserved(t *testing.T) {
	u := login(t, lab.Podman4)
	u.ownRoot()
	u.jail("--root=root --writable -- /probe replace").Expect(0, "ok")
	u.recorded("binary_changed exit_zero verdict=UNCERTAIN content_fingerprint=" + u.hash(guests+"/probe"))
}

func TestTheDefaultRecordIsJSONForAnyName(t *testing.T) {
	u := login(t, lab.Podman4)
	u.ownRoot()
	u.Run("lazaret-jail", "--root=root", "--quiet", "--audit=log", "--", "/probe").Expect(0, "ok")
	if u.Exists("build") || u.Exists("log") {
		t.Error("--quiet wrote a record")
	}
	long := strings.Repeat("n", 255)
	for name, want := range map[string]string{
		"plain": "plain", "a\"b\\c\n\x1b[2J": "a\"b\\c\n\x1b[2J", "判定": "判定", "bad\xff": `bad\xff`, long: long,
	} {
		u.Must("ln", "root/probe", "root/"+name)
		for range 2 {
			u.Run("lazaret-jail", "--root=root", "--", "/"+name).Expect(0, "ok")
		}
		var got struct{ Executable string }
		err := json.Unmarshal([]byte(u.ReadFile("build/audits/"+name[:min(200, len(name))]+".audit.json")), &got)
		if err != nil || got.Executable != "/"+want {
			t.Errorf("%q: %q, %v", name, got.Executable, err)
		}
	}
	u.Run("lazaret-jail", "--verify=build/audits/chain.jsonl").Expect(0, "10 records")
	u.Sh("sed -i '4s/DETERMINISTIC/REJECT/' build/audits/chain.jsonl")
	u.Run("lazaret-jail", "--verify=build/audits/chain.jsonl").Expect(1, "chain.jsonl:4:")
	u.Run("lazaret-jail", "--verify=missing").Expect(125, "no such file")
}

func TestAFullDiskIsReportedAndBreaksNoChain(t *testing.T) {
	u := login(t, lab.Podman4)
	u.SmallDisk(u.Mkdir("small"), 1)
	const args = "--audit=small/log -- /probe"
	u.jail(args).Expect(0)
	u.Sh("cat /dev/zero >small/filler || true")
	written := 1
	for ; written < 100 && u.jail(args).Code == 0; written++ { // the last page has some room
	}
	u.jail(args).Expect(125, "status 0", "no space left")
	u.Sh("rm small/filler")
	u.jail(args).Expect(0)
	u.Run("lazaret-jail", "--verify=small/log").Expect(0, strconv.Itoa(written+1)+" records, 0 unfinished")
}

func TestParallelRunsAllSucceedAndLeaveOneChain(t *testing.T) {
	bothWays(t, func(t *testing.T, u user) {
		out := u.Sh("seq 496 | xargs -P 16 -I{} lazaret-jail --root=" + guests + " --seccomp-enforce --audit=log -- /probe")
		if ran := strings.Count(out, "ok"); ran != 496 {
			t.Errorf("%d guests ran", ran)
		}
		u.Run("lazaret-jail", "--verify=log").Expect(0, "496 records, 0 unfinished")
		if good := strings.Count(u.ReadFile("log"), `"verdict":"DETERMINISTIC","exit_code":0`); good != 496 {
			t.Errorf("%d good records", good)
		}
	})
}
