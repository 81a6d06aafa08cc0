const { execSync } = require("child_process");

require("crypto").pbkdf2("a", "b", 100, 8, "sha256", (error, key) => {
	console.log(key.toString("hex"), execSync("echo child").toString());
	console.error("done");
	process.exit(3);
});
