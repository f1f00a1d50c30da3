package services

import "testing"

func TestEachContainerMayEditItsOwnHostsFile(t *testing.T) {
	const file = `services:
  db:
    image: IMAGE
    command: sh -ec "echo 127.0.0.1 inner >>/etc/hosts; exec python3 -m http.server 5432 -b inner"
    healthcheck: {test: "curl -fs inner:5432"}`
	u := committed(t, map[string]string{"compose.yaml": file})
	u.Launch("trust", "--yes").Expect(0)
	u.Inside("box", `grep -c inner /etc/hosts || true
		echo 127.0.0.7 added >>/etc/hosts; getent hosts added | cut -d' ' -f1
		head -c 2M /dev/zero >>/etc/hosts`).Expect(1, "0\n127.0.0.7\n", "No space left")
	u.Inside("box", "getent hosts db; ! grep added /etc/hosts").Expect(0)
}
