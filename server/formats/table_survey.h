/* Works out how a table is written, by trying each delimiter on its first rows. */
#ifndef WARPQ_SERVER_FORMATS_TABLE_SURVEY_H
#define WARPQ_SERVER_FORMATS_TABLE_SURVEY_H

#include "server/formats/reader.h"
#include "server/formats/table_layout.h"

/* Refuses a text with no numbers, and one that could be read in two ways. */
enum status table_survey(struct reading *reading, struct table_layout *layout, struct error *err);

#endif
