package services

import (
	"strings"
	"testing"
)

func TestWhatImagesTakeForGrantedUnderDocker(t *testing.T) {
	u := committed(t, map[string]string{
		"compose.yaml": `services:
  plain:
    image: IMAGE
    user: nobody
    hostname: named
    group_add: [mail, 77]
    ulimits: {memlock: -1, nofile: {soft: 900, hard: 262144}}
    tty: true
    stdin_open: true
    volumes: &script ["./run.sh:/run.sh:ro"]
    command: bash /run.sh 'id -G; ulimit -l; ulimit -Sn; echo $$HOME $$HOSTNAME $$(cat /etc/hostname) $$(hostname -f)'
  locked:
    image: IMAGE
    read_only: true
    tmpfs: /tmp
    cap_drop: [ALL]
    cap_add: [CHOWN]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 1s
    volumes: *script
    command: bash /run.sh 'touch /var/lib/x; setpriv -d 2>&1 | grep no_new; trap "sleep 5; echo too late" TERM'
  twice:
    image: IMAGE
    scale: 2
    volumes: *script
    command: bash /run.sh 'echo "#" >>/etc/resolv.conf && hostname'
  dropping:
    image: IMAGE
    cap_drop: [ALL]
    cap_add: [SETUID, SETGID]
    command: >-
      python3 -uc "import os, signal, socket; os.setuid(1); server = socket.create_server(('', 81));
      signal.signal(15, lambda *_: print('stopped in order')); signal.pause()"
  alone:
    image: IMAGE
    network_mode: none
    volumes: *script
    command: bash /run.sh 'tail -n+3 /proc/net/dev | cut -d":" -f1 | xargs echo links >/proc/1/fd/2'`,
		// It reloads as servers do, at a signal to process 1 that its worker must not get.
		"run.sh": `cd /tmp; { eval "$1"; grep -E 'CapEff|CapBnd' /proc/self/status; ls /.dockerenv; } >index.html 2>&1
			read -t .2; echo "input $?" >>index.html
			sleep infinity & trap 'kill -0 $! && echo reloaded >>index.html' USR2; kill -USR2 1
			until grep -q reloaded index.html; do sleep .1; done
			echo first >/proc/1/fd/1; echo second >/dev/stderr
			python3 -m http.server 80 & wait`,
	})
	if prompt := u.Launch("trust", "--yes").Expect(0, "service twice-2"); strings.Contains(prompt.String(), "not obeyed") {
		t.Error(prompt)
	}
	const none, chown, all = "0000000000000000\n", "0000000000000001\n", "00000000a00c05fb\n"
	u.Inside("box", "curl -fsS plain locked twice twice-2; ! grep alone /etc/hosts").Expect(0,
		"65534 8 77\n9007199254740991\n900\n/nonexistent named named named\n"+
			"CapEff:\t"+none+"CapBnd:\t"+all+"/.dockerenv\ninput 142\nreloaded\n",
		"Read-only file system\nno_new_privs: 1\nCapEff:\t"+chown+"CapBnd:\t"+chown+"/.dockerenv\ninput 1\nreloaded\n",
		"twice\nCapEff:\t"+all, "twice-2\n")
	u.Launch("logs", "box", "dropping").Expect(0, "stopped in order")
	u.Launch("logs", "box", "alone").Expect(0, "links lo\n")
	for _, service := range []string{"plain", "locked", "twice"} {
		if log := u.Launch("logs", "box", service).Expect(0, "first", "second"); strings.Contains(log.Stdout, "too late") {
			t.Error(log)
		}
	}
}
