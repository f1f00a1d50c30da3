package lab

// DatabaseImage is BaseImage with Postgres and Redis, once MakeDatabaseImage has made it.
// Like Postgres's own image it starts as root, makes $POSTGRES_DB in an empty volume, runs the SQL in
// /docker-entrypoint-initdb.d there, and then serves on port 5432.
const DatabaseImage = "localhost/lab-databases:latest"

const postgresEntrypoint = `#!/bin/sh -e
as="setpriv --reuid postgres --regid postgres --clear-groups"
if [ ! -e "$PGDATA/PG_VERSION" ]; then
	$as initdb --auth trust --no-sync
	echo "create database ${POSTGRES_DB:-app}" | $as postgres --single postgres
	for script in /docker-entrypoint-initdb.d/*.sql; do
		[ ! -e "$script" ] || $as postgres --single "${POSTGRES_DB:-app}" <"$script"
	done
fi
exec $as "$@"
`

// MakeDatabaseImage makes DatabaseImage for the rest of the test.
func (u *User) MakeDatabaseImage() {
	u.T.Helper()
	const programs = Cache + "/databases" // they know this path
	from := *u
	from.Project = programs
	from.DeriveImage(DatabaseImage, BaseImage, `mkdir -p `+programs+`; cd /project; cp -a bin lib share `+programs+`
		echo postgres:x:999:999::/var/lib/postgresql:/bin/sh >> /etc/passwd; echo postgres:x:999: >> /etc/group
		install -d -o postgres -m 700 /var/lib/postgresql/data /data
		cat > /entrypoint <<'END'`+"\n"+postgresEntrypoint+"END\nchmod 755 /entrypoint",
		"ENV PATH=/usr/local/bin:/usr/bin:/usr/sbin:"+programs+"/bin", "ENV PGDATA=/var/lib/postgresql/data",
		"VOLUME /var/lib/postgresql/data", "EXPOSE 5432", "STOPSIGNAL SIGINT",
		`ENTRYPOINT ["/entrypoint"]`, `CMD ["postgres"]`)
}
