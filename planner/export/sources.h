/* The texts of the page's files and of the header's frame, which the build embeds. */
#ifndef BTH_EXPORT_SOURCES_H
#define BTH_EXPORT_SOURCES_H

extern const char bth_source_header_frame[];
extern const char bth_source_page_body[];
extern const char bth_source_page_style[];
extern const char bth_source_page_scene[];
extern const char bth_source_page_view[];
extern const char bth_source_page_map[];
extern const char bth_source_page_plot[];
extern const char bth_source_page_hover[];
extern const char bth_source_page_gestures[];
extern const char bth_source_page_cards[];
extern const char bth_source_page_table[];
extern const char bth_source_page_main[];

#endif
