# Writes the man page $PAGE from a template, with what `$PROGRAM --help` says in place of the lines
# @FLAGS@ and @COMMANDS@.

function put(line) {
    print line > ENVIRON["PAGE"]
}

# The text as roff must have it to print it unchanged.
function literal(text) {
    gsub(/\\/, "\\e", text)
    gsub(/-/, "\\-", text)
    gsub(/'/, "\\(aq", text)
    gsub(/`/, "\\(ga", text)
    return "\\&" text
}

# Runs the program, and returns how many lines it printed.
function ask(arguments, lines,    command, count, line) {
    command = "\"$PROGRAM\" " arguments
    while ((command | getline line) > 0)
        lines[++count] = line
    close(command)
    if (!count) {
        print ENVIRON["PROGRAM"] " " arguments " printed nothing" > "/dev/stderr"
        system("rm -f \"$PAGE\"")
        exit 1
    }
    return count
}

function put_flag(line,    name, value) {
    sub(/^ +/, "", line)
    match(line, /^(-[-A-Za-z0-9]+, )*-[-A-Za-z0-9]+/)
    name = substr(line, 1, RLENGTH)
    line = substr(line, RLENGTH + 1)
    if (match(line, /^ [^ ]+/)) {
        value = "\\fI" literal(substr(line, 1, RLENGTH))
        line = substr(line, RLENGTH + 1)
    }
    sub(/^ +/, "", line)
    put(".TP\n\\fB" literal(name) value "\\fR\n" literal(line))
}

# Flags become a list. The other lines, if `whole`, keep their breaks and indents.
function put_help(command, whole,    lines, count, i, opening) {
    count = ask(command " --help", lines)
    for (i = 1; i <= count; i++) {
        if (lines[i] ~ /^ +-[-A-Za-z]/) {
            put_flag(lines[i])
            opening = ".PP\n"
        } else if (lines[i] == "") {
            opening = ".PP\n"
        } else if (whole) {
            put(opening literal(lines[i]))
            opening = ".br\n"
        }
    }
}

function put_commands(    lines, count, i, words) {
    count = ask("--help", lines)
    for (i = 1; i <= count; i++) {
        if (lines[i] ~ /^  [a-z]+  +[^ ]/) {
            split(lines[i], words)
            put(".SS warpq " words[1])
            put_help(words[1], 1)
        }
    }
}

BEGIN { ask("--version", version) }
$0 == "@FLAGS@" { put_help("", 0); next }
$0 == "@COMMANDS@" { put_commands(); next }
{ sub(/@DATE@/, ENVIRON["DATE"]); sub(/@VERSION@/, version[1]); put($0) }
