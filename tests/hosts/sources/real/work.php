<?php
function depth($n) { return $n ? 1 + depth($n - 1) : 0; }
try { throw new RangeException("caught"); } catch (Exception $e) { fwrite(STDERR, $e->getMessage()); }
echo depth(100000), shell_exec("echo child");
exit(3);
