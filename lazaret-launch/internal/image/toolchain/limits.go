package toolchain

// maxVariables bounds the variables that are taken from the shell of an image's user.
const maxVariables = 100

// keptImages is how many of a project's images stay for each profile: the commit's, the work tree's, and one more.
const keptImages = 3
