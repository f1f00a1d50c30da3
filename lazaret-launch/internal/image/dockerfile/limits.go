package dockerfile

const (
	// maxInstructions bounds one Dockerfile. Podman's storage takes about 128 layers for one image.
	maxInstructions = 2000
	// maxValue bounds what one word expands to, since each ARG could double the one before.
	maxValue = 32 << 10
	// maxPattern bounds the pattern of ${A#pattern}, whose cost is its length times the value's.
	maxPattern = 1024
	// maxVariables bounds what one ENV sets.
	maxVariables = 1000
	// maxRecipe bounds the values of all arguments, here-documents and steps together.
	maxRecipe = 16 << 20
	// maxNesting bounds ${A:-${B:-...}}.
	maxNesting = 16
	// maxImages bounds the images that one Dockerfile makes Podman pull.
	maxImages = 32
	// maxSources bounds the paths that it takes from the project.
	maxSources = 1000
)
