package layertree

const (
	// MaxText bounds the bytes read from one of dpkg's files, or from a table such as /etc/passwd.
	MaxText = 64 << 20
	// maxHashed bounds the files outside /usr that are compared by content. Others go by size and time.
	maxHashed = 64 << 10
)
