// Package carryover decides which changes outlast a restore.
//
// A backup knows nothing of what was done after it was taken: restoring it alone
// would make newer bait go unnoticed and let removed members back in. The database that it
// replaces knows, but may be the very thing that was damaged or tampered with.
// So a difference between the two is carried over only if the replaced database's
// journal records it, later than anything that the backup's journal says on the
// matter. A change that gives someone access must also be covered by a signed checkpoint.
//
// The packages that own the tables compare their rows, and submit each difference to a [Judge].
package carryover
